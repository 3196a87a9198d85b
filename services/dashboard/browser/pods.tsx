import type { JSX } from "preact";
import type { Tone } from "#charts/model";
import type { Counts, PodList, PodRow } from "../protocol.ts";
import { ArrowGroup, usePageActions } from "./controls.tsx";

const REVISION_COLOURS = 6;

export const STATES: Readonly<Record<Tone, { readonly symbol: string; readonly word: string }>> = {
  good: { symbol: "✓", word: "ready" },
  busy: { symbol: "…", word: "starting" },
  warn: { symbol: "!", word: "not ready" },
  bad: { symbol: "✕", word: "failing" },
  leaving: { symbol: "↓", word: "terminating" },
  idle: { symbol: "–", word: "finished" },
};
export const TONES = Object.keys(STATES) as Tone[];

export const countWords = (counts: Counts): string =>
  TONES.flatMap((tone) => (counts[tone] ? `${counts[tone]} ${STATES[tone].word}` : [])).join(", ") ||
  "no pods";

export const Revision = ({ number }: { number?: number }): JSX.Element | null =>
  number === undefined ? null : (
    <i class={`revision revision-${(number - 1) % REVISION_COLOURS}`}>r{number}</i>
  );

export const Badge = ({ tone, children }: { tone: Tone; children: string }): JSX.Element => (
  <span class={`badge tc-${tone}`}>
    <b aria-hidden="true">{STATES[tone].symbol}</b> {children}
  </span>
);

export const CountBar = ({ counts }: { counts: Counts }): JSX.Element => (
  <span class="count-bar" aria-hidden="true">
    {TONES.map((tone) =>
      counts[tone] ? <i class={`tc-${tone}`} style={{ flexGrow: counts[tone] }} /> : null,
    )}
  </span>
);

/** A pod's name without its template hash, which the revision badge replaces. */
const shortName = ({ name, workload }: PodRow): string =>
  workload?.startsWith("Deployment/") ? name.replace(/-[a-z0-9]+(-[a-z0-9]{5})$/, "$1") : name;

export function Pods({ label, pods, total }: PodList & { label: string }): JSX.Element {
  const { select } = usePageActions();
  return (
    <ArrowGroup class="pods" label={label}>
      {pods.map((pod, index) => {
        const { uid, namespace, name, tone, status, ready, restarts, revision } = pod;
        const words = `pod ${name} in ${namespace}: ${STATES[tone].word} (${status}, ${ready})`;
        return (
          <button
            key={uid}
            class={`pod tc-${tone}`}
            tabIndex={index === 0 ? 0 : -1}
            aria-label={words}
            title={words}
            onClick={() => select({ type: "pod", key: uid })}
          >
            <b>{STATES[tone].symbol}</b>
            <span>{shortName(pod)}</span>
            {restarts > 0 && <small>↻{restarts}</small>}
            <Revision number={revision} />
          </button>
        );
      })}
      {total > pods.length && <small>and {total - pods.length} more</small>}
    </ArrowGroup>
  );
}
