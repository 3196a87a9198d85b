import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { labelOf } from "#faults/buttons";
import type { FaultVerb } from "#faults/table";
import { DNS_TARGET, formatTarget, OBJECT_KINDS, type ObjectKind } from "#faults/targets";
import { definitionOf, FAULT_VERBS } from "#faults/verbs";
import type { Action, RuleRow } from "../protocol.ts";
import type { PageState } from "./connection.tsx";
import { ActionButton, usePageActions } from "./controls.tsx";

const MAX_CHOICES = 500;
const SUGGESTED_AMOUNTS: Readonly<Record<string, string>> = { duration: "200ms", share: "5%", rate: "1mbit" };

const formOf = (verb: FaultVerb): { readonly options?: readonly string[] } | undefined =>
  definitionOf(verb).rules?.find(({ enforcer }) => enforcer === "traffic");
const VERBS = FAULT_VERBS.filter(formOf);

function targetsIn({ services, workloads, nodes }: PageState): string[] {
  const objects = [
    ...[...services.values()].flatMap((each) => (each.kind === "svc" ? { ...each, kind: "Service" } : [])),
    ...workloads.values(),
  ]
    .filter(
      ({ kind, namespace, name }) =>
        kind in OBJECT_KINDS && namespace !== "kube-system" && name !== "kubernetes",
    )
    .map(({ kind, namespace, name }) => formatTarget({ kind: kind as ObjectKind, namespace, name }));
  const places = [...nodes.values()]
    .filter(({ name, hollow }) => name && !hollow)
    .flatMap(({ name, zone }) => [`zone/${zone}`, `node/${name}`]);
  return [...objects.sort().slice(0, MAX_CHOICES), ...[...new Set(places)].sort()];
}

interface FieldProps {
  readonly label: string;
  readonly value: string;
  readonly set: (value: string) => void;
}

const Choice = ({ label, value, set, choices }: FieldProps & { choices: readonly string[] }): JSX.Element => (
  <label class="wide">
    {label}
    <select value={value} onChange={(event) => set(event.currentTarget.value)}>
      {choices.map((choice) => (
        <option key={choice} value={choice}>
          {choice || "everyone"}
        </option>
      ))}
    </select>
  </label>
);

const Text = ({ label, value, set }: FieldProps): JSX.Element => (
  <label>
    {label}
    <input value={value} onInput={(event) => set(event.currentTarget.value)} />
  </label>
);

const InForce = ({ rule: { text, impact, remedy } }: { rule: RuleRow }): JSX.Element => (
  <div class="fields running">
    <p>
      <strong>{text}</strong>
      <br />
      <small>Has struck {impact}</small>
    </p>
    <ActionButton action={remedy} of={text} look="remedy">
      {labelOf(remedy.verb)}
    </ActionButton>
  </div>
);

/** The form for a fault on traffic, and the rules that are in force. */
export function Traffic({ live }: { live: PageState }): JSX.Element {
  const { run } = usePageActions();
  const [verb, setVerb] = useState<FaultVerb>("delay");
  const [form, setForm] = useState({ target: "", from: "", jitter: "", oneWay: false });
  const [amounts, setAmounts] = useState(SUGGESTED_AMOUNTS);
  const { parameter } = definitionOf(verb);
  const takes = (option: string): boolean => formOf(verb)?.options?.includes(option) ?? false;
  const peers = targetsIn(live);
  const from = takes("from") && peers.includes(form.from) ? form.from : "";
  // With no peer, a fault on a node or a zone is another fault, which the node's own buttons give.
  const ends = peers.filter((peer) => from !== "" || !/^(node|zone)\/[^/]*$/.test(peer));
  const targets = [...(takes("from") ? ends : []), ...(verb === "throttle" ? [] : [DNS_TARGET])];
  const target = targets.find((each) => each === form.target) ?? targets[0] ?? "";
  const action: Action = {
    type: "fault",
    verb,
    target,
    amount: parameter && amounts[parameter.type],
    options: {
      ...(from !== "" && { from }),
      ...(takes("jitter") && form.jitter !== "" && { jitter: form.jitter }),
      ...(takes("oneWay") && form.oneWay && { oneWay: true }),
    },
  };
  const onSubmit = (event: Event): void => {
    event.preventDefault();
    run(action);
  };
  return (
    <section class="card" aria-label="Faults on traffic">
      <h2>Faults on traffic</h2>
      <div class="fields">
        <Choice label="Fault" value={verb} choices={VERBS} set={(value) => setVerb(value as FaultVerb)} />
        <Choice
          label="To"
          value={target}
          choices={targets}
          set={(value) => setForm({ ...form, target: value })}
        />
        {takes("from") && (
          <Choice
            label="From"
            value={from}
            choices={["", ...peers]}
            set={(value) => setForm({ ...form, from: value })}
          />
        )}
      </div>
      <form class="fields" onSubmit={onSubmit}>
        {parameter && (
          <Text
            label={labelOf(parameter.argument)}
            value={amounts[parameter.type] ?? ""}
            set={(value) => setAmounts({ ...amounts, [parameter.type]: value })}
          />
        )}
        {takes("jitter") && (
          <Text label="Jitter" value={form.jitter} set={(jitter) => setForm({ ...form, jitter })} />
        )}
        {takes("oneWay") && (
          <button
            type="button"
            aria-pressed={form.oneWay}
            onClick={() => setForm({ ...form, oneWay: !form.oneWay })}
          >
            One way
          </button>
        )}
        <ActionButton action={action} look="danger" submits>
          Apply
        </ActionButton>
      </form>
      {live.overview?.rules.map((rule) => (
        <InForce key={rule.id} rule={rule} />
      ))}
    </section>
  );
}
