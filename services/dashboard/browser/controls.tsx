import { createContext, type ComponentChildren, type JSX, type TargetedKeyboardEvent } from "preact";
import { useContext } from "preact/hooks";
import { buttonsFor, labelOf } from "#faults/buttons";
import { isRemedyVerb } from "#faults/verbs";
import type { Selection } from "../problems.ts";
import type { Action, FaultState } from "../protocol.ts";

const MAX_CHOICES = 500;

/** The page's actions, for any control to call. The object never changes, so using it causes no redraw. */
export interface PageActions {
  readonly select: (selection: Selection) => void;
  /** Closes the details panel. */
  readonly close: () => void;
  /** Does nothing while the same action is under way. */
  readonly run: (action: Action) => void;
  /** Shows the command line of an action that is hovered or focused. */
  readonly preview: (action?: Action) => void;
  readonly commandOf: (action: Action) => string;
}

export const PageActionsContext = createContext<PageActions | undefined>(undefined);

/** The actions that are under way, each as its JSON. */
export const PendingContext = createContext<ReadonlySet<string>>(new Set());

export function usePageActions(): PageActions {
  const actions = useContext(PageActionsContext);
  if (!actions) throw new Error("a control is outside the page");
  return actions;
}

/** The handler of a form whose submission performs an action. */
export function useSubmit(action: Action | undefined): (event: Event) => void {
  const { run } = usePageActions();
  return (event) => {
    event.preventDefault();
    if (action) run(action);
  };
}

interface ActionButtonProps {
  /** Without one, the button does nothing. */
  readonly action?: Action;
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
  const isPending = useContext(PendingContext).has(JSON.stringify(action));
  const onClick = (event: MouseEvent): void => {
    // The second click of a double click would repeat the action, or undo it if its remedy has taken its place.
    if (event.detail > 1) event.preventDefault();
    else if (action && !submits) actions.run(action);
  };
  return (
    <button
      type={submits ? "submit" : "button"}
      class={look}
      aria-label={of && `${children} ${of}`}
      aria-pressed={pressed}
      // A button that is really disabled would lose the focus.
      aria-disabled={!action || isPending}
      title={action && actions.commandOf(action)}
      onClick={onClick}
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

interface FieldProps {
  readonly label: string;
  readonly value: string;
  readonly set: (value: string) => void;
}

export const Search = ({ label, value, set }: FieldProps): JSX.Element => (
  <input
    type="search"
    placeholder={label}
    aria-label={label}
    value={value}
    onInput={(event) => set(event.currentTarget.value)}
  />
);

/** A list to choose from. If the chosen thing is deleted, it stays chosen and says so. */
export const Choice = ({
  label,
  value,
  set,
  choices,
}: FieldProps & { choices: readonly string[] }): JSX.Element => (
  <label class="wide">
    {label}
    <select
      value={value}
      aria-invalid={!choices.includes(value)}
      onChange={(event) => set(event.currentTarget.value)}
    >
      {[...new Set([...choices.slice(0, MAX_CHOICES), value])].map((choice) => (
        <option key={choice} value={choice}>
          {choices.includes(choice) ? choice : `${choice} (deleted)`}
        </option>
      ))}
    </select>
  </label>
);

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
