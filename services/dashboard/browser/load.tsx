import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { MAX_DURATION_SECONDS, MAX_RATE_PER_SECOND } from "#load/limits";
import { rateText } from "../causes.ts";
import { loadKey } from "../keys.ts";
import { LOAD_TARGETS, type Action, type LoadRow, type ServiceRow } from "../protocol.ts";
import { byName } from "../search.ts";
import { ActionButton, Choice, usePageActions, useSubmit } from "./controls.tsx";
import { setParameters, useParameters } from "./location.tsx";
import { healthWords, Mark, useLooks } from "./status.tsx";

interface NumberFieldProps {
  readonly label: string;
  readonly value: number;
  readonly max: number;
  readonly set: (value: number) => void;
}

const NumberField = ({ label, value, max, set }: NumberFieldProps): JSX.Element => (
  <label>
    {label}
    <input
      type="number"
      required
      min={1}
      max={max}
      defaultValue={value}
      onInput={(event) => set(Number(event.currentTarget.value))}
    />
  </label>
);

function Steering({ load: { id, target, rate: current } }: { load: LoadRow }): JSX.Element {
  const [rate, setRate] = useState(Math.max(1, Math.round(current)));
  const steer = { type: "steer", id, rate } as const;
  return (
    <form class="fields" onSubmit={useSubmit(steer)}>
      <NumberField label="New rate" value={rate} max={MAX_RATE_PER_SECOND} set={setRate} />
      <ActionButton action={steer} of={`load on ${target}`} submits>
        Change
      </ActionButton>
      <ActionButton action={{ ...steer, rate: 0 }} of={`load on ${target}`} look="danger">
        Stop
      </ActionButton>
    </form>
  );
}

export const progressOf = ({ rate, secondsLeft, sent, failed }: LoadRow): string =>
  `${secondsLeft === undefined ? "" : `${rateText(rate)}, ${secondsLeft} s left. `}${sent} sent, ${failed} failed`;

export function LoadItem({ load }: { load: LoadRow }): JSX.Element {
  const { select } = usePageActions();
  const { id, target, namespace, health, secondsLeft } = load;
  const look = useLooks("processes")(health.tone);
  return (
    <li aria-label={`load on ${target} in ${namespace}`} tabIndex={-1}>
      <Mark look={look} />
      <span>
        <button class="link" onClick={() => select({ type: "load", key: loadKey(id) })}>
          Load on {target}
        </button>{" "}
        <small>in {namespace}</small> {progressOf(load)}
        <br />
        <small>{healthWords(health, look)}</small>
      </span>
      {secondsLeft !== undefined && <Steering load={load} />}
    </li>
  );
}

type Target = Pick<Action & { type: "load" }, "namespace" | "kind" | "service" | "port">;

/** The targets of load that an object offers, by their names in the form. */
export function loadTargetsOf({ kind, namespace, name, ports, isMissing }: ServiceRow): [string, Target][] {
  const [label, target] = [
    `${namespace}/${LOAD_TARGETS[kind]}/${name}`,
    { namespace, kind: LOAD_TARGETS[kind], service: name },
  ];
  if (isMissing) return [];
  return kind === "Service"
    ? ports.map((port) => [`${label}:${port}`, { ...target, port }])
    : [[label, target]];
}

export function LoadForm({ services }: { services: readonly ServiceRow[] }): JSX.Element | null {
  const targets = new Map(services.flatMap(loadTargetsOf).sort(([a], [b]) => byName(a, b)));
  // The first target is offered once, and stays when Services come and go, so that Send never goes to another.
  const offered = useRef<string | undefined>(undefined);
  offered.current ??= [...targets.keys()][0];
  const chosen = useParameters().send ?? offered.current;
  const [form, setForm] = useState({ path: "/", rate: 60, seconds: 120 });
  const target = targets.get(chosen ?? "");
  const action = target && ({ type: "load", ...form, ...target } as const);
  const onSubmit = useSubmit(action);
  if (chosen === undefined) return null;
  return (
    <form class="fields" aria-label="Send load" onSubmit={onSubmit}>
      <Choice
        label="Send load to"
        value={chosen}
        choices={[...targets.keys()]}
        set={(send) => setParameters({ send })}
      />
      <label>
        Path
        <input
          required
          value={form.path}
          onInput={(event) => setForm({ ...form, path: event.currentTarget.value })}
        />
      </label>
      <NumberField
        label="Per second"
        value={form.rate}
        max={MAX_RATE_PER_SECOND}
        set={(rate) => setForm({ ...form, rate })}
      />
      <NumberField
        label="Seconds"
        value={form.seconds}
        max={MAX_DURATION_SECONDS}
        set={(seconds) => setForm({ ...form, seconds })}
      />
      <ActionButton action={action} look="main" submits>
        Send
      </ActionButton>
    </form>
  );
}
