import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { MAX_DURATION_SECONDS, MAX_RATE_PER_SECOND } from "#load/limits";
import type { Action, LoadRow, ServiceRow } from "../protocol.ts";
import { ActionButton, usePageActions } from "./controls.tsx";

const MAX_CHOICES = 500;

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

function useSubmit(action: Action): (event: Event) => void {
  const { run } = usePageActions();
  return (event) => {
    event.preventDefault();
    run(action);
  };
}

function Running({ load: { id, target, secondsLeft, sent, failed } }: { load: LoadRow }): JSX.Element {
  const [rate, setRate] = useState(120);
  const steer = { type: "steer", id, rate } as const;
  return (
    <form class="fields running" aria-label={`load on ${target}`} onSubmit={useSubmit(steer)}>
      <p>
        <strong>{target}</strong>, {secondsLeft} s left
        <br />
        <small>
          {sent} sent, {failed} failed
        </small>
      </p>
      <NumberField label="New rate" value={rate} max={MAX_RATE_PER_SECOND} set={setRate} />
      <ActionButton action={steer} submits>
        Steer
      </ActionButton>
      <ActionButton action={{ ...steer, rate: 0 }} look="danger">
        Stop
      </ActionButton>
    </form>
  );
}

type Choice = Pick<Action & { type: "load" }, "namespace" | "kind" | "service" | "port"> & {
  readonly label: string;
};

const choicesOf = ({ kind, namespace, name, ports }: ServiceRow): Choice[] =>
  kind === "svc"
    ? ports.map((port) => ({ namespace, service: name, port, label: `${namespace}/${name}:${port}` }))
    : [{ namespace, kind, service: name, label: `${namespace}/${kind}/${name}` }];

export function Load({
  services,
  loads,
}: {
  services: readonly ServiceRow[];
  loads: readonly LoadRow[];
}): JSX.Element {
  const choices = services
    .filter(
      ({ namespace, name }) => namespace !== "kube-system" && `${namespace}/${name}` !== "default/kubernetes",
    )
    .flatMap(choicesOf)
    .slice(0, MAX_CHOICES);
  const [form, setForm] = useState({ label: "", path: "/", rate: 60, seconds: 120 });
  const choice = choices.find(({ label }) => label === form.label) ?? choices[0];
  const action = { type: "load", namespace: "", service: "", ...form, ...choice } as const;
  const onSubmit = useSubmit(action);
  return (
    <section class="card" aria-label="Load">
      <h2>Load</h2>
      {choice ? (
        <form class="fields" onSubmit={onSubmit}>
          <label class="wide">
            Service or Ingress
            <select
              value={choice.label}
              onChange={(event) => setForm({ ...form, label: event.currentTarget.value })}
            >
              {choices.map(({ label }) => (
                <option key={label}>{label}</option>
              ))}
            </select>
          </label>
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
      ) : (
        <small>Load goes to a Service, and there is none yet.</small>
      )}
      {loads.map((load) => (
        <Running key={load.id} load={load} />
      ))}
    </section>
  );
}
