// The details of a Service or an Ingress, of a link of the map, and of a load.
import type { JSX } from "preact";
import { meaningOf, mostFirst, rateText, shareText } from "../causes.ts";
import { formatTime } from "#charts/scales";
import { loadKey, objectOfKey } from "../keys.ts";
import { titleOf, type PageState } from "../page-state.ts";
import { linkTitle } from "../problems.ts";
import {
  countsRequests,
  RATE_SECONDS,
  type Flow,
  type LinkRow,
  type LoadRow,
  type ServiceRow,
} from "../protocol.ts";
import { useView } from "./connection.tsx";
import { usePageActions } from "./controls.tsx";
import { loadTargetsOf, progressOf } from "./load.tsx";
import { setParameters } from "./location.tsx";
import { Pods } from "./pods.tsx";
import { Events, Facts, Section, Unavailable, Why } from "./sections.tsx";
import { healthWords, HealthLine, Mark, useLooks } from "./status.tsx";
import { FaultForm, RuleItem } from "./traffic-faults.tsx";

const BASES: Readonly<Record<LinkRow["basis"], string>> = {
  load: "It is drawn because the load is sent there.",
  rule: "It is drawn because a routing rule leads there.",
  selector: "It is drawn because the Service selects these pods.",
  settings: "It is drawn because a variable or an argument names the Service. No call has been seen.",
  seen: "It is drawn because connections were seen.",
  fault: "It is drawn because a fault names these two. No call has been seen.",
};

const SOURCES: Readonly<Record<Flow["source"], string>> = {
  load: "Counted by the load.",
  ingress: "Counted by the Ingress controller. A status from 500 up is a failure.",
  kernel: "From the kernel's connection tracking, which sees neither requests nor refused connections.",
  proxy: "Counted by the proxy, which sees TCP connections and not requests.",
};

/** The links that start or end at an object. */
export function Links({ live, of }: { live: PageState; of: string }): JSX.Element | null {
  const { select } = usePageActions();
  const lookOf = useLooks("processes");
  const links = [...live.links.values()].filter(({ from, to }) => from === of || to === of);
  if (links.length === 0) return null;
  return (
    <Section title="Links">
      <ul class="items plain">
        {links.map((link) => (
          <li key={link.key}>
            <Mark look={lookOf(link.health.tone)} />
            <span>
              <button class="link" onClick={() => select({ type: "link", key: link.key })}>
                {linkTitle(link)}
              </button>{" "}
              {healthWords(link.health, lookOf(link.health.tone))}
            </span>
          </li>
        ))}
      </ul>
    </Section>
  );
}

export function ServicePanel({ row, live }: { row: ServiceRow; live: PageState }): JSX.Element {
  const { key, kind, namespace, name, health, isMissing } = row;
  const { answer, error } = useView("service", { key });
  const [[target] = []] = loadTargetsOf(row);
  const chooseForLoad = (): void => {
    setParameters({ send: target, open: "" }, { isStep: true });
    document.querySelector<HTMLElement>('[aria-label="Send load"] [type="submit"]')?.focus();
  };
  return (
    <>
      <HealthLine health={health} />
      <Unavailable reason={error} />
      {!isMissing && <Why subject={{ kind, namespace, name }} large={live.summarized} />}
      <Links live={live} of={key} />
      {answer && (
        <>
          <Section title={kind === "Service" ? "Settings" : "Rules"}>
            <Facts facts={answer.settings} />
            {target && <button onClick={chooseForLoad}>Choose it for load</button>}
          </Section>
          {answer.endpoints && (
            <Section title="Endpoints">
              {answer.endpoints.total > 0 ? (
                <Pods label="its endpoints" {...answer.endpoints} />
              ) : (
                <small>No pods.</small>
              )}
            </Section>
          )}
          <Events events={answer.events} />
        </>
      )}
    </>
  );
}

function FlowFigures({ flow }: { flow: Flow }): JSX.Element {
  const { source, perSecond, failures, open } = flow;
  const ofOpen = { load: "Waiting for an answer", ingress: undefined, kernel: "Open", proxy: "Open" }[source];
  return (
    <>
      <Facts
        facts={[
          [countsRequests(flow) ? "Requests" : "New connections", rateText(perSecond)],
          ...(ofOpen && open > 0 ? [[ofOpen, String(open)] as const] : []),
          ...mostFirst(failures).map(
            ([cause, share]) => [`${shareText(share)} fail`, `${meaningOf(cause)} (${cause})`] as const,
          ),
        ]}
      />
      <small>{SOURCES[source]}</small>
    </>
  );
}

function End({ live, of }: { live: PageState; of: string }): JSX.Element | null {
  const { select } = usePageActions();
  const row = live.services.get(of) ?? live.workloads.get(of);
  if (!row) return null;
  return (
    <button onClick={() => select({ type: live.services.has(of) ? "service" : "workload", key: of })}>
      Open {titleOf(of)}
    </button>
  );
}

export function LinkPanel({ link, live }: { link: LinkRow; live: PageState }): JSX.Element {
  const { from, to, basis, health, flows, unmeasured, lastSeenMs, faultTargets } = link;
  const rules = live.overview?.rules.filter(({ id }) => link.rules.includes(id)) ?? [];
  const isStandIn = basis === "settings" && live.workloads.get(from)?.runsAs;
  const entryKind = live.services.has(to) && objectOfKey(to).kind !== "Service";
  return (
    <>
      <HealthLine health={health} source="processes" />
      <Section title="Break it">
        {rules.length > 0 && (
          <ul class="items plain">
            {rules.map((rule) => (
              <RuleItem key={rule.id} rule={rule} />
            ))}
          </ul>
        )}
        {faultTargets ? (
          <>
            <FaultForm {...faultTargets} />
            {!faultTargets.from && (
              <small>This strikes all traffic to the pods of {titleOf(to)}, their probes too.</small>
            )}
          </>
        ) : (
          <small>
            {entryKind
              ? "A fault acts on pods. Open an arrow that leads on to a Service."
              : "A fault needs kernel rules, and pods that a Service, a Deployment, a StatefulSet or a DaemonSet names."}
          </small>
        )}
      </Section>
      <Section title={`Traffic in the last ${RATE_SECONDS} seconds`}>
        {flows.map((flow) => (
          <FlowFigures key={flow.source} flow={flow} />
        ))}
        {flows.length === 0 && (
          <p>{unmeasured ?? `None was seen${lastSeenMs ? ` since ${formatTime(lastSeenMs)}` : ""}.`}</p>
        )}
        <small>
          {BASES[basis]}
          {isStandIn && ` The caller is a ${isStandIn} and does not run its image, so it may never call.`}
        </small>
      </Section>
      <span class="buttons">
        <End live={live} of={from} />
        <End live={live} of={to} />
      </span>
    </>
  );
}

export function LoadPanel({ load, live }: { load: LoadRow; live: PageState }): JSX.Element {
  const { id, health, failuresByCause, responsesByStatus } = load;
  const [failures, responses] = [mostFirst(failuresByCause), mostFirst(responsesByStatus)];
  return (
    <>
      <HealthLine health={health} source="processes" />
      <p>{progressOf(load)}.</p>
      {failures.length > 0 && (
        <Section title="Failures since its start">
          <Facts
            facts={failures.map(([cause, count]) => [String(count), `${meaningOf(cause)} (${cause})`])}
          />
        </Section>
      )}
      {responses.length > 0 && (
        <Section title="Responses since its start">
          <Facts facts={responses.map(([status, count]) => [String(count), `status ${status}`])} />
        </Section>
      )}
      <Links live={live} of={loadKey(id)} />
    </>
  );
}
