import type { JSX } from "preact";
import type { ComponentRow } from "../protocol.ts";
import { FaultButtons } from "./controls.tsx";
import { byName } from "./nodes.tsx";
import { STATES } from "./pods.tsx";

const isReplica = ({ name }: ComponentRow): number => Number(name.includes("/"));

export function ControlPlane({ components }: { components: readonly ComponentRow[] }): JSX.Element {
  const ordered = components.toSorted((a, b) => isReplica(a) - isReplica(b) || byName(a.name, b.name));
  return (
    <section class="card plane" aria-label="Control plane">
      {ordered.map(({ name, role, problems, remedies, restarts }) => {
        const healthyTone = role === "standby" ? "idle" : "good";
        const tone = problems.length > 0 ? "bad" : healthyTone;
        const words = [...(role ? [role] : []), ...problems].join(", ") || "running";
        return (
          <article key={name} class={`component tc-${tone}`} aria-label={name}>
            <h3>{name}</h3>
            <p>
              <b aria-hidden="true">{role === "leader" && tone === "good" ? "★" : STATES[tone].symbol}</b>{" "}
              {words}
              {restarts > 0 && <small title="restarts"> ↻{restarts}</small>}
            </p>
            <FaultButtons target={name} remedies={remedies} />
          </article>
        );
      })}
    </section>
  );
}
