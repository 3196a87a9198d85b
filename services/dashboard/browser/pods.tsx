import type { JSX } from "preact";
import { POD_STATES, statesIn, type Counts, type PodState } from "../pod-states.ts";
import type { PodList, PodRow } from "../protocol.ts";
import { ArrowGroup, usePageActions } from "./controls.tsx";
import { useLooks } from "./status.tsx";

const REVISION_COLOURS = 6;
/** In these states, kubectl's STATUS says more than the state's own words. */
const SHOWN_BY_STATUS: readonly PodState[] = ["failing", "failed"];

export const Revision = ({ number }: { number?: number }): JSX.Element | null =>
  number === undefined ? null : (
    <i class={`revision revision-${(number - 1) % REVISION_COLOURS}`} title={`revision ${number}`}>
      r{number}
    </i>
  );

export function CountBar({ counts }: { counts: Counts }): JSX.Element {
  const lookOf = useLooks();
  return (
    <span class="count-bar" aria-hidden="true">
      {statesIn(counts)
        .reverse()
        .map((state) => (
          <i key={state} class={lookOf(POD_STATES[state].tone).class} style={{ flexGrow: counts[state] }} />
        ))}
    </span>
  );
}

/** A pod's name without its template hash, which the revision badge replaces. */
const shortName = ({ name, workload }: PodRow): string =>
  workload?.startsWith("Deployment/") ? name.replace(/-[a-z0-9]+(-[a-z0-9]{5})$/, "$1") : name;

export function Pods({ label, pods, total }: PodList & { label: string }): JSX.Element {
  const { select } = usePageActions();
  const lookOf = useLooks();
  return (
    <ArrowGroup class="pods" label={label}>
      {pods.map((pod, index) => {
        const { uid, namespace, name, state, status, ready, restarts, revision } = pod;
        const { tone, words } = POD_STATES[state];
        const look = lookOf(tone);
        const description = `pod ${name} in ${namespace}: ${look.prefix}${words} (${status}, ${ready})`;
        return (
          <button
            key={uid}
            class={`pod ${look.class} pod-${state}`}
            tabIndex={index === 0 ? 0 : -1}
            aria-label={description}
            title={description}
            onClick={() => select({ type: "pod", key: uid })}
          >
            <b>{look.symbol}</b>
            <span>{shortName(pod)}</span>
            {state !== "ready" && state !== "lost" && (
              <em>{SHOWN_BY_STATUS.includes(state) ? status : words}</em>
            )}
            {restarts > 0 && <small>↻{restarts}</small>}
            <Revision number={revision} />
          </button>
        );
      })}
      {total > pods.length && <small>and {total - pods.length} more</small>}
    </ArrowGroup>
  );
}
