import type { JSX } from "preact";
import { plural } from "#base/words";
import type { ComponentRow } from "../protocol.ts";
import { byName } from "../search.ts";
import { FaultButtons } from "./controls.tsx";
import { Mark, useLooks } from "./status.tsx";

const isReplica = ({ name }: ComponentRow): number => Number(name.includes("/"));

export function ControlPlane({ components }: { components: readonly ComponentRow[] }): JSX.Element {
  const lookOf = useLooks("processes");
  const ordered = components.toSorted((a, b) => isReplica(a) - isReplica(b) || byName(a.name, b.name));
  return (
    <section class="card" aria-label="Control plane" tabIndex={-1}>
      <h2>Control plane</h2>
      <div class="components">
        {ordered.map(({ name, remedies, restarts, health: { tone, text } }) => {
          const look = lookOf(tone);
          return (
            <article key={name} class={`component ${look.class}`} aria-label={name}>
              <h3>
                <Mark look={look} /> {name}
              </h3>
              <small>
                {look.prefix}
                {text}
                {restarts > 0 && `, ${plural(restarts, "restart")}`}
              </small>
              <FaultButtons target={name} remedies={remedies} />
            </article>
          );
        })}
      </div>
    </section>
  );
}
