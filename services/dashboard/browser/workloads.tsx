import type { JSX } from "preact";
import { plural } from "#base/words";
import { formatTime } from "#charts/scales";
import { titleOf, type PageState } from "../page-state.ts";
import type { TimedDecision, WorkloadRow } from "../protocol.ts";
import { matches } from "../search.ts";
import { bySeverity, isProblem } from "../tones.ts";
import { useView } from "./connection.tsx";
import { ArrowGroup, Search, usePageActions } from "./controls.tsx";
import { setParameters, useParameters } from "./location.tsx";
import { CountBar, Pods, Revision } from "./pods.tsx";
import { Events, FetchedSection, Section, Unavailable, Why } from "./sections.tsx";
import { HealthLine, healthWords, Mark, useLooks } from "./status.tsx";
import { Links } from "./traffic-panels.tsx";

const MAX_LISTED = 200;
/** The number of rows that are shown at first, unless more than this have a problem. */
const FEW = 8;

const SUBSTITUTES = {
  "stand-in": "The stand-in runs in place of its image, so this is not how your program behaves.",
  hollow: "Some of its pods are hollow: they run no program.",
};

interface WorkloadsProps {
  readonly workloads: readonly WorkloadRow[];
  readonly selected?: string;
  /** Whether the list is known to be whole. */
  readonly isRead: boolean;
}

export function Workloads({ workloads, selected, isRead }: WorkloadsProps): JSX.Element {
  const { select } = usePageActions();
  const lookOf = useLooks();
  const { find = "", all } = useParameters();
  const rankOf = ({ health }: WorkloadRow): WorkloadRow["health"]["tone"] =>
    isProblem(health) ? health.tone : "good";
  const found = workloads
    .filter(({ key, health }) => matches(find, key, titleOf(key), health.text))
    .sort((a, b) => bySeverity(rankOf(a), rankOf(b)));
  const troubled = workloads.filter(({ health }) => isProblem(health)).length;
  const shown = found.slice(0, Math.min(MAX_LISTED, all ? Infinity : Math.max(FEW, troubled)));
  return (
    <section class="card" aria-label="Workloads" tabIndex={-1}>
      <header>
        <h2>
          {isRead ? plural(workloads.length, "workload") : "Workloads"}{" "}
          {troubled > 0 && <small>{troubled} with a problem</small>}
        </h2>
        {(workloads.length > FEW || find) && (
          <Search label="Find a workload" value={find} set={(value) => setParameters({ find: value })} />
        )}
      </header>
      {!isRead && <small>They are not known until the API server has answered.</small>}
      {isRead && workloads.length === 0 && (
        <small>
          Apply your manifests, or run <code>kubedrill up --sample</code>.
        </small>
      )}
      {shown.length > 0 && (
        <ArrowGroup class="workloads" label="workloads">
          {shown.map(({ key, kind, namespace, name, health, counts, runsAs }, index) => {
            const look = lookOf(health.tone);
            return (
              <button
                key={key}
                tabIndex={index === 0 ? 0 : -1}
                aria-current={key === selected}
                title={healthWords(health, look)}
                onClick={() => select({ type: "workload", key })}
              >
                <Mark look={look} />
                <span>
                  <strong>{name}</strong>{" "}
                  <small>
                    {kind} in {namespace}
                  </small>{" "}
                  {runsAs && <span class="tag">{runsAs}</span>}
                </span>{" "}
                <span class={`state ${isProblem(health) ? look.class : ""}`}>
                  {look.prefix}
                  {health.text}
                </span>
                <CountBar counts={counts} />
              </button>
            );
          })}
        </ArrowGroup>
      )}
      {(find || found.length > FEW) && (
        <div class="toolbar">
          <small>
            Showing {shown.length} of {find ? `${found.length} found` : found.length}
          </small>
          {(all || shown.length < found.length) && (
            <button onClick={() => setParameters({ all: all ? "" : "yes" })}>
              {all ? "Show fewer" : "Show all"}
            </button>
          )}
        </div>
      )}
    </section>
  );
}

function Decision({
  decision,
  otherwise,
}: {
  decision: TimedDecision | null;
  otherwise: string;
}): JSX.Element {
  if (!decision) return <small>{otherwise}</small>;
  return (
    <>
      <p>
        <small>{formatTime(decision.atMs)}</small> <strong>{decision.summary}</strong>
      </p>
      {decision.steps.map((step) => (
        <p class="arithmetic">{step}</p>
      ))}
    </>
  );
}

export function WorkloadPanel({ row, live }: { row: WorkloadRow; live: PageState }): JSX.Element {
  const { key, kind, namespace, name, hpa, health, runsAs } = row;
  const { answer, error } = useView("workload", { key });
  return (
    <>
      <HealthLine health={health} />
      {runsAs && <small>{SUBSTITUTES[runsAs]}</small>}
      <Unavailable reason={error} />
      <Why subject={{ kind, namespace, name }} large={live.summarized} />
      <Links live={live} of={key} />
      {answer && (
        <>
          <Section title="Pods">
            <ul class="tree">
              {answer.podGroups.map(({ owner, ...list }) => (
                <li key={owner?.name}>
                  {owner && (
                    <p>
                      {owner.kind} <strong>{owner.name}</strong> <Revision number={owner.revision} />{" "}
                      <small>wants {owner.desired}</small>
                    </p>
                  )}
                  {list.total > 0 && <Pods label={`pods of ${owner?.name ?? name}`} {...list} />}
                </li>
              ))}
            </ul>
          </Section>
          {answer.bounds && (
            <Section title="Rollout bounds">
              <p>{answer.bounds}</p>
            </Section>
          )}
          {hpa && answer.poll && (
            <FetchedSection
              title={`ScaledObject ${hpa.scaledObject}`}
              part={answer.poll}
              show={(poll) => (
                <Decision decision={poll} otherwise="This leader has not polled its triggers yet." />
              )}
            />
          )}
          {hpa && answer.decision && (
            <FetchedSection
              title={`HPA ${hpa.name}, from ${hpa.min} to ${hpa.max}`}
              part={answer.decision}
              show={(decision) => (
                <Decision decision={decision} otherwise="This leader has made no pass yet." />
              )}
            />
          )}
          {answer.descheduling && (
            <FetchedSection
              title="Descheduler"
              part={answer.descheduling}
              show={(decision) => <Decision decision={decision} otherwise="It has made no pass yet." />}
            />
          )}
          <Events events={answer.events} />
        </>
      )}
    </>
  );
}
