// The forms that give a fault on traffic, and the list of those in force.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { labelOf } from "#faults/buttons";
import type { FaultVerb } from "#faults/table";
import { DNS_TARGET, formatTarget, OBJECT_KINDS, type ObjectKind } from "#faults/targets";
import { definitionOf, FAULT_VERBS } from "#faults/verbs";
import type { PageState } from "../page-state.ts";
import type { Action, RuleRow } from "../protocol.ts";
import { ActionButton, Choice, useSubmit } from "./controls.tsx";
import { lookOf, Mark } from "./status.tsx";

const SUGGESTED_AMOUNTS: Readonly<Record<string, string>> = { duration: "200ms", share: "5%", rate: "1mbit" };

const formOf = (verb: FaultVerb): { readonly options?: readonly string[] } | undefined =>
  definitionOf(verb).rules?.find(({ enforcer }) => enforcer === "traffic");
const takes = (verb: FaultVerb, option: string): boolean => formOf(verb)?.options?.includes(option) ?? false;

function verbsFor(target: string): FaultVerb[] {
  const kind = target === DNS_TARGET ? "dns" : "pods";
  return FAULT_VERBS.filter((verb) =>
    definitionOf(verb).rules?.some(
      ({ enforcer, targets }) => enforcer === "traffic" && targets.includes(kind),
    ),
  );
}

interface TextProps {
  readonly label: string;
  readonly value: string;
  readonly set: (value: string) => void;
}

const Text = ({ label, value, set }: TextProps): JSX.Element => (
  <label>
    {label}
    <input value={value} onInput={(event) => set(event.currentTarget.value)} />
  </label>
);

export const RuleItem = ({ rule: { text, health, remedy } }: { rule: RuleRow }): JSX.Element => (
  <li>
    <Mark look={lookOf(health.tone)} />
    <span>
      <strong>{text}</strong>
      <br />
      <small>{health.text}</small>
    </span>
    <ActionButton action={remedy} of={text} look="remedy">
      {labelOf(remedy.verb)}
    </ActionButton>
  </li>
);

interface FaultFormProps {
  readonly target: string;
  readonly from?: string;
  /** Set if one of the two no longer exists. */
  readonly isGone?: boolean;
}

/** The form for a fault on the traffic to a target, from one peer or from all. */
export function FaultForm({ target, from, isGone }: FaultFormProps): JSX.Element {
  const verbs = verbsFor(target);
  const [chosen, setVerb] = useState<FaultVerb>("partition");
  const [form, setForm] = useState({ jitter: "", oneWay: false });
  const [amounts, setAmounts] = useState(SUGGESTED_AMOUNTS);
  const verb = verbs.includes(chosen) ? chosen : "partition";
  const { parameter } = definitionOf(verb);
  const fault: Action = {
    type: "fault",
    verb,
    target,
    amount: parameter && amounts[parameter.type],
    options: {
      ...(takes(verb, "from") && from && { from }),
      ...(takes(verb, "jitter") && form.jitter !== "" && { jitter: form.jitter }),
      ...(takes(verb, "oneWay") && form.oneWay && { oneWay: true }),
    },
  };
  const action = isGone ? undefined : fault;
  return (
    <form class="fields" onSubmit={useSubmit(action)}>
      <span class="segments" role="group" aria-label="Fault">
        {verbs.map((each) => (
          <button type="button" aria-pressed={each === verb} onClick={() => setVerb(each)}>
            {labelOf(each)}
          </button>
        ))}
      </span>
      {parameter && (
        <Text
          label={labelOf(parameter.argument)}
          value={amounts[parameter.type] ?? ""}
          set={(value) => setAmounts({ ...amounts, [parameter.type]: value })}
        />
      )}
      {takes(verb, "jitter") && (
        <Text label="Jitter" value={form.jitter} set={(jitter) => setForm({ ...form, jitter })} />
      )}
      {takes(verb, "oneWay") && (
        <label class="switch">
          <input
            type="checkbox"
            checked={form.oneWay}
            onChange={() => setForm({ ...form, oneWay: !form.oneWay })}
          />{" "}
          One way
        </label>
      )}
      <ActionButton action={action} look="danger" submits>
        Apply
      </ActionButton>
    </form>
  );
}

const EVERYONE = "everyone";

function targetsIn({ services, workloads, nodes }: PageState): { objects: string[]; places: string[] } {
  const objects = [...[...services.values()].filter(({ isMissing }) => !isMissing), ...workloads.values()]
    .filter(({ kind }) => kind in OBJECT_KINDS)
    .map(({ kind, namespace, name }) => formatTarget({ kind: kind as ObjectKind, namespace, name }));
  const places = [...nodes.values()]
    .filter(({ name, hollow }) => name && !hollow)
    .flatMap(({ name, zone }) => [...(zone ? [`zone/${zone}`] : []), `node/${name}`]);
  return { objects: objects.sort(), places: [...new Set(places)].sort() };
}

/** A fault between any two ends, also those that are not on the map: nodes, zones and DNS. */
export function AnyFaultForm({ live }: { live: PageState }): JSX.Element {
  const { objects, places } = targetsIn(live);
  const [{ target, from }, setEnds] = useState({ target: objects[0] ?? DNS_TARGET, from: EVERYONE });
  const peers = [EVERYONE, ...objects, ...places];
  // With no peer, a fault on a node or a zone is another fault, which the node's own buttons give.
  const lacksPeer = places.includes(target) && from === EVERYONE;
  const targets = [...objects, DNS_TARGET, ...places];
  return (
    <>
      <div class="fields">
        <Choice label="From" value={from} choices={peers} set={(value) => setEnds({ target, from: value })} />
        <Choice
          label="To"
          value={target}
          choices={targets}
          set={(value) => setEnds({ target: value, from })}
        />
      </div>
      <FaultForm
        target={target}
        from={from === EVERYONE ? undefined : from}
        isGone={lacksPeer || !targets.includes(target) || !peers.includes(from)}
      />
      {lacksPeer && <small>Choose where the traffic to {target} comes from.</small>}
    </>
  );
}
