// Finds where a workload takes requests, and whether it serves them before anything is done to it.
import { countsText } from "#base/amounts";
import { sum } from "#base/collections";
import { distinctAdvice } from "#judge/advice/drill-advice";
import { requestAdvice } from "#judge/advice/requests";
import { restartAdvice } from "#judge/advice/restarts";
import { podsOfWorkload } from "#judge/advice/workloads";
import { judge } from "#judge/judge";
import { standInStartupMsOf } from "#judge/fast-forward";
import { causesText } from "#judge/request-measures";
import { routingLagMs } from "#judge/routes";
import type { RecordedLoad } from "#record/record";
import { waitAllowingForHost } from "#drill/run/waiting";
import { services } from "#kube/resources";
import { failuresByCause, type SecondResult } from "#load/results";
import { readyPodsOf, runsOnlyStandIns } from "../runner/grouping.ts";
import type { ScenarioRunner } from "../runner/scenario-runner.ts";
import { planRoutes, type Route } from "../analysis/routes.ts";
import { selectorLabelsOf } from "../analysis/selectors.ts";
import type { Assertion, WorkloadSubject, Traffic } from "../model/scenario-run.ts";

/** How long it may take to serve a whole second: a real program warms up, and an HPA adds pods. */
const SERVE_LIMIT_MS = { standIn: 8000, other: 15_000, autoscaled: 90_000 };
const JUDGED_SECONDS = 3;

export interface FirstLoad {
  readonly traffic: Traffic;
  readonly assertion?: Assertion;
  readonly notes?: readonly string[];
}

const isClean = ({ sent, failed }: SecondResult): boolean => sent > 0 && failed === 0;

/** The first second is only part of one. */
const latestOf = (load: RecordedLoad): SecondResult[] => load.seconds.slice(1).slice(-JUDGED_SECONDS);

/** It answers, but not this request: with a 4xx status, or in another protocol. */
function refusalOf(load: RecordedLoad): string | undefined {
  const seconds = latestOf(load);
  if (seconds.length < JUDGED_SECONDS || seconds.some(({ sent, failed }) => failed < sent)) return undefined;
  const causes = Object.keys(failuresByCause(seconds));
  const statuses = Object.keys(load.responsesByStatus ?? {});
  if (causes.join() === "status" && statuses.every((status) => status.startsWith("4")))
    return `status ${statuses.join(" and ")}`;
  return causes.every((cause) => cause === "not-http" || cause === "reset") ? "no HTTP reply" : undefined;
}

/** Load needs a ClusterIP. A client of a headless Service picks among the same ready pods. */
async function addressOf(
  runner: ScenarioRunner,
  { name, namespace, kind, workload }: WorkloadSubject,
  route: Route,
): Promise<string> {
  const { port, targetPort, path } = route;
  if (route.service !== undefined) return `svc/${route.service}:${port}${path}`;
  const metadata = {
    name: `check-${kind.slice(0, 1).toLowerCase()}-${name.replaceAll(".", "-")}`
      .slice(0, 63)
      .replace(/-$/, ""),
    namespace,
  };
  const spec = { selector: selectorLabelsOf(workload), ports: [{ port, targetPort }] };
  await runner.context.api.patch(
    services,
    metadata,
    { apiVersion: "v1", kind: "Service", metadata, spec },
    { type: "apply" },
  );
  await runner.endPhase(runner.nowMs + routingLagMs(runner.context.timeline));
  return `svc/${metadata.name}:${port}${path}`;
}

/** A load that ran until it had a clean second, or plainly never would. */
async function sample(
  runner: ScenarioRunner,
  candidate: WorkloadSubject,
  address: string,
): Promise<RecordedLoad | undefined> {
  const { timeline } = runner.context;
  const load = await runner.startLoad(candidate, address);
  if (!load) return undefined;
  const isDecided = (): boolean => latestOf(load).some(isClean) || refusalOf(load) !== undefined;
  const startupMs = Math.max(0, ...readyPodsOf(timeline, candidate).map(standInStartupMsOf));
  const limitMs = startupMs + SERVE_LIMIT_MS[runsOnlyStandIns(timeline, candidate) ? "standIn" : "other"];
  if (!(await waitAllowingForHost(isDecided, limitMs, runner.context))) {
    const { autoscaler } = candidate.workload;
    const mayGrow = (): boolean =>
      readyPodsOf(timeline, candidate).length < (autoscaler?.spec.maxReplicas ?? 0);
    if (failuresByCause(latestOf(load)).timeout && mayGrow())
      await waitAllowingForHost(isDecided, SERVE_LIMIT_MS.autoscaled, runner.context);
  }
  await runner.stopLoad(candidate.target);
  return load;
}

async function failureAtRest(
  runner: ScenarioRunner,
  candidate: WorkloadSubject,
  load: RecordedLoad,
  expected: string,
): Promise<Assertion> {
  const { timeline } = runner.context;
  const seconds = latestOf(load);
  const window = { fromMs: seconds[0]?.atMs ?? load.fromMs, toMs: runner.nowMs };
  const { doubt } = judge({ type: "failedRequests", atMost: 0, load: load.name }, { timeline, window });
  const statuses = Object.entries(load.responsesByStatus ?? {}).map(
    ([status, count]) => [`with status ${status}`, count] as const,
  );
  const observed = `${sum(seconds, ({ failed }) => failed)} of its last ${sum(seconds, ({ sent }) => sent)} requests failed: ${causesText(seconds)}`;
  const advice = distinctAdvice([
    ...restartAdvice(candidate.workload, timeline, { fromMs: load.fromMs, toMs: window.toMs }),
    ...requestAdvice({ timeline, workloads: runner.workloads, window, load }),
  ]).map((each) =>
    each.because === "The app answers with errors"
      ? { ...each, evidence: [`GET ${load.target} got ${countsText(Object.fromEntries(statuses))}`] }
      : each,
  );
  const logs = await runner.recorder.logs.ofRunning(podsOfWorkload(timeline, candidate));
  return {
    expected,
    observed,
    holds: false,
    doubt,
    advice,
    logs: advice.some(({ patches }) => patches) ? undefined : logs,
  };
}

export async function firstLoad(runner: ScenarioRunner, candidate: WorkloadSubject): Promise<FirstLoad> {
  const { ratePerSecond, paths } = runner.plan;
  const flag = paths.get(candidate.id);
  const plan = planRoutes(candidate.workload, flag);
  if (plan.type !== "try") return { traffic: plan };
  const refusals: string[] = [];
  for (const route of plan.routes) {
    const address = await addressOf(runner, candidate, route);
    const load = await sample(runner, candidate, address);
    if (!load) break;
    const expected = `${address} serves ${ratePerSecond} requests a second at rest`;
    const traffic = { type: "loaded", route: address, isProbePath: route.isProbePath } as const;
    if (load.seconds.slice(1).some(isClean)) {
      const notes = [
        route.service === undefined &&
          "Its load went through a Service that check added, as it has none with a ClusterIP.",
        route.isProbePath &&
          "Only the path of its probe answered, so that got the load. Name a path that does real work with --path.",
        flag &&
          route.path !== flag.path &&
          `It does not answer ${flag.path}, so its load went to ${route.path}.`,
      ].filter((note) => typeof note === "string");
      return { traffic, notes, assertion: { expected, observed: "it does", holds: true } };
    }
    const refusal = refusalOf(load);
    if (refusal === undefined)
      return { traffic, assertion: await failureAtRest(runner, candidate, load, expected) };
    refusals.push(`${address} (${refusal})`);
    if (route.isNamed) {
      const advice = {
        of: candidate.target,
        because: "The app refuses the request that --path names",
        evidence: refusals,
        change: "Correct --path, or the app.",
      };
      return { traffic, assertion: { expected, observed: refusal, holds: false, advice: [advice] } };
    }
  }
  const reason = `no GET succeeds on ${refusals.join(" or ")}; name a path that does with --path`;
  return { traffic: { type: "unloaded", reason } };
}
