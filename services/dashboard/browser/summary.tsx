// The top of the page, and its list of problems.
import type { JSX } from "preact";
import { groupBy, sum } from "#base/collections";
import { formatTime } from "#charts/scales";
import { labelOf } from "#faults/buttons";
import { trustIn, type PageState } from "../page-state.ts";
import { hasEnded, POD_STATES, WORST_FIRST } from "../pod-states.ts";
import type { Headline, Problem } from "../problems.ts";
import { NO_NODE } from "../protocol.ts";
import { ActionButton, usePageActions } from "./controls.tsx";
import { Badge, healthWords, lookOf, Mark, UNKNOWN, useLooks } from "./status.tsx";

const SPEEDS = [1, 3, 10, 30];
const MAX_PROBLEMS = 100;

function Totals({ live }: { live: PageState }): JSX.Element {
  const look = useLooks();
  const nodes = [...live.nodes.values()].filter(({ name }) => name !== NO_NODE);
  if (live.overview?.objects === "unread" || !live.overview)
    return <span class="totals">Nodes and pods are not known</span>;
  const byTone = groupBy(nodes, ({ health }) => health.tone);
  const [down, coming] = (["bad", "busy"] as const).map((tone) => byTone.get(tone)?.length ?? 0) as [
    number,
    number,
  ];
  const ready = nodes.length - down - coming;
  const pods = WORST_FIRST.filter((state) => !hasEnded(state))
    .map((state) => ({ state, count: sum(live.nodes.values(), ({ counts }) => counts[state]) }))
    .filter(({ count }) => count > 0)
    .reverse();
  return (
    <>
      <span class="totals" role="group" aria-label="Nodes by state">
        Nodes <Badge look={look(down > 0 ? "bad" : "good")}>{`${ready} of ${nodes.length} ready`}</Badge>
      </span>
      <span class="totals" role="group" aria-label="Pods by state">
        Pods {pods.length === 0 && <Badge look={look("idle")}>none</Badge>}
        {pods.map(({ state, count }) => (
          <Badge
            key={state}
            look={look(POD_STATES[state].tone)}
          >{`${count} ${POD_STATES[state].words}`}</Badge>
        ))}
      </span>
    </>
  );
}

export function Top({ live }: { live: PageState }): JSX.Element {
  const { name = "", speed = 1 } = live.overview ?? {};
  const { processes, objects } = trustIn(live);
  const ifNotLive = processes ? "partly live" : "not live";
  return (
    <header class="top">
      <h1>
        kubedrill <span>{name}</span>
      </h1>
      <span class={`contact tc-${objects ? "good" : "warn"}`}>{objects ? "live" : ifNotLive}</span>
      <Totals live={live} />
      <span
        class="segments"
        role="group"
        aria-label="Speed"
        title="How many times faster the cluster's timers run"
      >
        <small>Speed</small>
        {[...new Set([...SPEEDS, speed])]
          .sort((a, b) => a - b)
          .map((each) => (
            <ActionButton
              key={each}
              action={{ type: "speed", speed: each }}
              pressed={each === speed}
            >{`${each}×`}</ActionButton>
          ))}
      </span>
    </header>
  );
}

export function Notices({ live: { overview, lost } }: { live: PageState }): JSX.Element {
  return (
    <div class="notices" role="alert">
      {(lost ? [lost] : (overview?.notices ?? [])).map(({ text, sinceMs }) => (
        <p key={text}>
          <Mark look={lookOf("warn")} />{" "}
          {text.split("`").map((part, index) => (index % 2 ? <code>{part}</code> : part))}{" "}
          <small>Since {formatTime(sinceMs)}.</small>
        </p>
      ))}
    </div>
  );
}

function ProblemItem({
  problem: { title, namespace, health, opens, remedies = [] },
}: {
  problem: Problem;
}): JSX.Element {
  const { select } = usePageActions();
  const look = lookOf(health.tone);
  return (
    <li>
      <Mark look={look} />
      <span title={healthWords(health, look)}>
        {opens ? (
          <button class="link" onClick={() => select(opens)}>
            {title}
          </button>
        ) : (
          <strong>{title}</strong>
        )}
        {namespace && <small> in {namespace}</small>}: {healthWords(health, look)}
      </span>
      {remedies.map((remedy) => (
        <ActionButton key={remedy.verb} action={remedy} of={title} look="remedy">
          {labelOf(remedy.verb)}
        </ActionButton>
      ))}
    </li>
  );
}

interface ProblemsProps {
  readonly headline: Headline;
  readonly problems: readonly Problem[];
  readonly isDiagnosisSkipped: boolean;
}

export function Problems({
  headline: { tone, text },
  problems,
  isDiagnosisSkipped,
}: ProblemsProps): JSX.Element {
  const look = tone ? lookOf(tone) : UNKNOWN;
  return (
    <section class={`card problems ${look.class}`} aria-label="Problems" tabIndex={-1}>
      <h2 aria-live="polite">
        <Mark look={look} /> {text}
      </h2>
      {problems.length > 0 && (
        <ul>
          {problems.slice(0, MAX_PROBLEMS).map((problem) => (
            <ProblemItem key={problem.id} problem={problem} />
          ))}
          {problems.length > MAX_PROBLEMS && <li>and {problems.length - MAX_PROBLEMS} more</li>}
        </ul>
      )}
      {isDiagnosisSkipped && (
        <small>In a cluster this large, policies, autoscalers and claims are not checked.</small>
      )}
    </section>
  );
}
