import { createContext, type ComponentChildren, type JSX, type TargetedKeyboardEvent } from "preact";
import { useContext } from "preact/hooks";
import { buttonsFor, labelOf } from "#faults/buttons";
import { isRemedyVerb } from "#faults/verbs";
import type { Action, FaultState } from "../protocol.ts";

export interface Selection {
  readonly type: "workload" | "node" | "pod";
  readonly key: string;
}

/** The page's actions, for any control to call. The object never changes, so using it causes no redraw. */
export interface PageActions {
  readonly select: (selection: Selection) => void;
  readonly run: (action: Action) => void;
  /** Shows the command line of an action that is hovered or focused. */
  readonly preview: (action?: Action) => void;
  readonly commandOf: (action: Action) => string;
}

export const PageActionsContext = createContext<PageActions | undefined>(undefined);

export function usePageActions(): PageActions {
  const actions = useContext(PageActionsContext);
  if (!actions) throw new Error("a control is outside the page");
  return actions;
}

interface ActionButtonProps {
  readonly action: Action;
  /** The action's target, which completes the button's name for screen readers. */
  readonly of?: string;
  readonly look?: "danger" | "remedy" | "main";
  readonly pressed?: boolean;
  readonly submits?: boolean;
  readonly children: string;
}

export function ActionButton({
  action,
  of,
  look,
  pressed,
  submits,
  children,
}: ActionButtonProps): JSX.Element {
  const actions = usePageActions();
  return (
    <button
      type={submits ? "submit" : "button"}
      class={look}
      aria-label={of && `${children} ${of}`}
      aria-pressed={pressed}
      title={actions.commandOf(action)}
      onClick={submits ? undefined : () => actions.run(action)}
      onPointerEnter={() => actions.preview(action)}
      onFocus={() => actions.preview(action)}
      onPointerLeave={() => actions.preview()}
      onBlur={() => actions.preview()}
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
  remedies: FaultState["remedies"];
}): JSX.Element {
  return (
    <span class="buttons">
      {buttonsFor(target, remedies).map(({ key, verb }) => (
        <ActionButton
          key={key}
          action={{ type: "fault", verb, target }}
          of={target}
          look={isRemedyVerb(verb) ? "remedy" : "danger"}
        >
          {labelOf(verb)}
        </ActionButton>
      ))}
    </span>
  );
}

const KEY_STEPS: Readonly<Record<string, number>> = {
  ArrowRight: 1,
  ArrowDown: 1,
  ArrowLeft: -1,
  ArrowUp: -1,
  PageDown: 25,
  PageUp: -25,
  Home: -Infinity,
  End: Infinity,
};

/**
 * Makes many buttons one tab stop, with the arrow keys moving among them. Give the first a tabIndex of 0 and the rest
 * -1.
 */
export function ArrowGroup(props: {
  class: string;
  label: string;
  children: ComponentChildren;
}): JSX.Element {
  const onKeyDown = (event: TargetedKeyboardEvent<HTMLElement>): void => {
    const step = KEY_STEPS[event.key];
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
