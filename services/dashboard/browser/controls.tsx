import { createContext, type ComponentChildren, type JSX, type TargetedKeyboardEvent } from "preact";
import { useContext } from "preact/hooks";
import { buttonsFor, labelOf } from "#faults/buttons";
import { isRemedyVerb } from "#faults/verbs";
import type { Action, Harm } from "../protocol.ts";

export interface Selection {
  readonly type: "workload" | "node" | "pod";
  readonly key: string;
}

/** It stays the same object, so that using it redraws nothing. */
export interface Desk {
  readonly select: (selection: Selection) => void;
  readonly run: (action: Action) => void;
  /** Shows the command line of an action that is only pointed at. */
  readonly preview: (action?: Action) => void;
  readonly commandOf: (action: Action) => string;
}

export const DeskContext = createContext<Desk | undefined>(undefined);

export function useDesk(): Desk {
  const desk = useContext(DeskContext);
  if (!desk) throw new Error("a control is outside the page");
  return desk;
}

interface ActProps {
  readonly action: Action;
  /** Completes its name for those who do not see where it stands. */
  readonly of?: string;
  readonly look?: "danger" | "mend" | "main";
  readonly pressed?: boolean;
  readonly submits?: boolean;
  readonly children: string;
}

export function Act({ action, of, look, pressed, submits, children }: ActProps): JSX.Element {
  const desk = useDesk();
  return (
    <button
      type={submits ? "submit" : "button"}
      class={look}
      aria-label={of && `${children} ${of}`}
      aria-pressed={pressed}
      title={desk.commandOf(action)}
      onClick={submits ? undefined : () => desk.run(action)}
      onPointerEnter={() => desk.preview(action)}
      onFocus={() => desk.preview(action)}
      onPointerLeave={() => desk.preview()}
      onBlur={() => desk.preview()}
    >
      {children}
    </button>
  );
}

export function FaultButtons({
  target,
  remedies,
}: {
  target: string;
  remedies: Harm["remedies"];
}): JSX.Element {
  return (
    <span class="buttons">
      {buttonsFor(target, remedies).map(({ key, verb }) => (
        <Act
          key={key}
          action={{ type: "fault", verb, target }}
          of={target}
          look={isRemedyVerb(verb) ? "mend" : "danger"}
        >
          {labelOf(verb)}
        </Act>
      ))}
    </span>
  );
}

const STEPS: Readonly<Record<string, number>> = {
  ArrowRight: 1,
  ArrowDown: 1,
  ArrowLeft: -1,
  ArrowUp: -1,
  PageDown: 25,
  PageUp: -25,
  Home: -Infinity,
  End: Infinity,
};

/** Many buttons as one tab stop: give the first a tabIndex of 0 and the rest -1. The arrow keys move among them. */
export function ArrowGroup(props: {
  class: string;
  label: string;
  children: ComponentChildren;
}): JSX.Element {
  const onKeyDown = (event: TargetedKeyboardEvent<HTMLElement>): void => {
    const step = STEPS[event.key];
    if (step === undefined) return;
    event.preventDefault();
    const buttons = [...event.currentTarget.querySelectorAll("button")];
    const at = buttons.findIndex((button) => button === document.activeElement);
    buttons[Math.max(0, Math.min(buttons.length - 1, at + step))]?.focus();
  };
  return (
    <div class={props.class} role="toolbar" aria-label={props.label} onKeyDown={onKeyDown}>
      {props.children}
    </div>
  );
}
