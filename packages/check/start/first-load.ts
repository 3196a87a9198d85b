// Finds where a workload takes requests, and whether it serves them before anything is done to it.
import { countsText } from "#base/amounts";
import { sum } from "#base/collections";
import { someOf } from "#base/words";
import { waitAllowingForHost } from "#drill/run/waiting";
import { limitsRate } from "#ingress/ignored-fields";
import { distinctAdvice } from "#judge/advice/drill-advice";
import { requestAdvice } from "#judge/advice/requests";
import { restartAdvice } from "#judge/advice/restarts";
import { podsOfWorkload } from "#judge/advice/workloads";
import { standInStartupMsOf } from "#judge/fast-forward";
import { judge } from "#judge/judge";
import { causesText } from "#judge/request-measures";
import { routingLagMs } from "#judge/routes";
import { services } from "#kube/resources";
import { NOT_SERVING } from "#load/grpc/statuses";
import { loadTargetIn } from "#load/plan";
import { failuresByCause, type SecondResult } from "#load/results";
import type { RecordedLoad } from "#record/record";
import { entryFor } from "../analysis/entries.ts";
import { HTTP } from "../analysis/port-protocols.ts";
import { planRoutes, type Route } from "../analysis/routes.ts";
import { selectorLabelsOf } from "../analysis/selectors.ts";
import {
  unitOf,
  type Assertion,
  type LoadRequest,
  type WorkloadSubject,
  type Traffic,
} from "../model/scenario-run.ts";
import { readyPodsOf, runsOnlyStandIns } from "../runner/grouping.ts";
import type { ScenarioRunner } from "../runner/scenario-runner.ts";
import { firstCommand } from "./first-command.ts";
import { GRPC_REFUSALS, isOnlyRedirected, isRedirectedBefore, refusalIn, type Refusal } from "./refusals.ts";

/**
 * How long a workload may take to serve a whole second without failures. A real program warms up, and an HPA adds pods.
 */
const SERVE_TIMEOUT_MS = { standIn: 8000, other: 15_000, autoscaled: 90_000 };
const JUDGED_SECONDS = 3;

export interface FirstLoad {
  readonly traffic: Traffic;
  readonly assertion?: Assertion;
  readonly notes?: readonly string[];
}

const isClean = ({ sent, failed }: SecondResult): boolean => sent > 0 && failed === 0;

/** The latest seconds of a load, without the first, which is incomplete. */
const latestOf = (load: RecordedLoad): SecondResult[] => load.seconds.slice(1).slice(-JUDGED_SECONDS);

function refusalOf(load: RecordedLoad): Refusal | undefined {
  const seconds = latestOf(load);
  return seconds.length < JUDGED_SECONDS ? undefined : refusalIn(load, seconds);
}

/**
 * A health check is there to see that the server answers, so one without that service passes too. A server that is
 * told to stop says NOT_SERVING while it still serves, so that fails only at rest.
 */
function requestOf({ request, isProbePath }: Route, when: "at rest" | "disrupted"): LoadRequest {
  if (request.protocol !== "grpc" || !isProbePath) return request;
  return {
    ...request,
    expect: { status: ["OK", ...GRPC_REFUSALS, ...(when === "disrupted" ? [NOT_SERVING] : [])] },
  };
}

/** Says what a pass does not show, where the load does none of the app's work. */
function noteOnDepth({ request, isProbePath }: Route, load: RecordedLoad): string | undefined {
  if (request.protocol === "tcp")
    return "Its load only opened connections, each of which had to stay open for 200ms. No query was sent: use --load-command for that.";
  if (!isProbePath) return undefined;
  if (request.protocol !== "grpc")
    return "Only the path of its probe answered, so that got the load. Name a path that does real work with --path.";
  const refused = Object.keys(load.responsesByStatus ?? {}).find((status) => GRPC_REFUSALS.includes(status));
  return `Its load was gRPC health checks${refused ? `, whose answer of ${refused} counted as a success` : ""}. None of its own methods was called: name one with --path, or use --load-command.`;
}

const addedServiceNameOf = ({ kind, name }: WorkloadSubject): string =>
  `check-${kind.slice(0, 1).toLowerCase()}-${name.replaceAll(".", "-")}`.slice(0, 63).replace(/-$/, "");

/** Why the driver can send no load to that target, if it cannot. */
const obstacleTo = (
  { context }: ScenarioRunner,
  { namespace }: WorkloadSubject,
  target: string,
): string | undefined =>
  context.control.obstacleTo?.({ type: "load", plan: { ...loadTargetIn(target), namespace } });

/**
 * The load's target for a route. Load needs a ClusterIP, so this adds a Service if there is none. A client of a
 * headless Service would pick among the same ready pods.
 */
async function addressOf(runner: ScenarioRunner, subject: WorkloadSubject, route: Route): Promise<string> {
  const { namespace, workload } = subject;
  const { port, targetPort, path } = route;
  if (route.service !== undefined) return `svc/${route.service}:${port}${path}`;
  const metadata = { name: addedServiceNameOf(subject), namespace };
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

/** Sends load until a second has no failures, or until it is clear that none will. */
async function sample(
  runner: ScenarioRunner,
  subject: WorkloadSubject,
  address: string,
  route: Route,
): Promise<RecordedLoad | undefined> {
  const { timeline } = runner.context;
  const load = await runner.startLoad(subject, address, undefined, requestOf(route, "at rest"));
  if (!load) return undefined;
  const isDecided = (): boolean => latestOf(load).some(isClean) || refusalOf(load) !== undefined;
  const startupMs = Math.max(0, ...readyPodsOf(timeline, subject).map(standInStartupMsOf));
  const limitMs = startupMs + SERVE_TIMEOUT_MS[runsOnlyStandIns(timeline, subject) ? "standIn" : "other"];
  if (!(await waitAllowingForHost(isDecided, limitMs, runner.context))) {
    const { autoscaler } = subject.workload;
    const mayGrow = (): boolean =>
      readyPodsOf(timeline, subject).length < (autoscaler?.spec.maxReplicas ?? 0);
    if (failuresByCause(latestOf(load)).timeout && mayGrow())
      await waitAllowingForHost(isDecided, SERVE_TIMEOUT_MS.autoscaled, runner.context);
  }
  // A load that is served runs on, as the next scenario may need it.
  if (!latestOf(load).some(isClean)) await runner.stopLoad(subject.target);
  return load;
}

async function failureAtRest(
  runner: ScenarioRunner,
  subject: WorkloadSubject,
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
    ...restartAdvice(subject.workload, timeline, { fromMs: load.fromMs, toMs: window.toMs }),
    ...requestAdvice({ timeline, workloads: runner.workloads, window, load }),
  ]).map((each) =>
    each.because === "The app answers with errors"
      ? {
          ...each,
          evidence: [
            `${load.protocol === "grpc" ? "" : "GET "}${load.target} got ${countsText(Object.fromEntries(statuses))}`,
          ],
        }
      : each,
  );
  const logs = await runner.recorder.logs.ofRunning(podsOfWorkload(timeline, subject));
  return {
    expected,
    observed,
    holds: false,
    doubt,
    advice,
    logs: advice.some(({ patches }) => patches) ? undefined : logs,
  };
}

/** Tries each likely route until one serves, and gives the route that later scenarios will use. */
export async function firstLoad(runner: ScenarioRunner, subject: WorkloadSubject): Promise<FirstLoad> {
  const { ratePerSecond, paths, commands } = runner.plan;
  const command = commands.get(subject.id);
  if (command !== undefined) return firstCommand(runner, subject, command);
  const flag = paths.get(subject.id);
  const plan = planRoutes(subject.workload, flag);
  if (plan.type !== "try") return { traffic: plan };
  const refusals: string[] = [];
  const obstacles: string[] = [];
  let hasAnswered = false;
  const network = runner.view?.network;
  const throughEntries = plan.routes.flatMap((route) => {
    const entry =
      network && route.request.protocol === "http" && entryFor(network, subject.namespace ?? "", route);
    // The controller brings its own TLS.
    return entry ? [{ route: { ...route, request: HTTP }, entry }] : [];
  });
  for (const { route, entry } of [
    ...throughEntries,
    ...plan.routes.map((each) => ({ route: each, entry: undefined })),
  ]) {
    if (route.isLastResort && hasAnswered) continue;
    const limit = entry?.ignored.find(limitsRate);
    const obstacle =
      limit === undefined
        ? obstacleTo(runner, subject, entry?.target ?? `svc/${route.service ?? addedServiceNameOf(subject)}`)
        : `${entry?.target} has ${limit}, so a real controller might refuse some of it`;
    if (obstacle !== undefined) {
      obstacles.push(obstacle);
      continue;
    }
    if (entry) runner.hosts.set(subject.id, entry.host);
    const address = entry?.target ?? (await addressOf(runner, subject, route));
    const load = await sample(runner, subject, address, route);
    if (!load) break;
    if (entry && isRedirectedBefore(podsOfWorkload(runner.context.timeline, subject), load)) {
      obstacles.push(`${address} answers with a redirect that is not known to come from its pods`);
      continue;
    }
    // A path that the user named for this workload may be meant to redirect.
    const isRedirected = !route.isNamed && isOnlyRedirected(load);
    const expected = `${address} serves ${ratePerSecond} ${unitOf(route.request)} a second at rest`;
    const traffic = {
      type: "loaded",
      route: address,
      request: requestOf(route, "disrupted"),
      isRedirected,
      // The stand-in does the work of a request for each health check of load.
      isProbePath:
        route.isProbePath &&
        !(route.request.protocol === "grpc" && runsOnlyStandIns(runner.context.timeline, subject)),
    } as const;
    if (load.seconds.slice(1).some(isClean)) {
      const notes = [
        !entry &&
          throughEntries[0] &&
          (obstacles[0]
            ? `Its load went to its Service, as ${obstacles[0]}.`
            : `No GET succeeds on ${throughEntries[0].entry.target}, so its load went to its Service. Name a path that does with --path.`),
        route.service === undefined &&
          "Its load went through a Service that check added, as it has none with a ClusterIP.",
        entry?.ignored[0] &&
          `Its load went through ${address}, where ${someOf(entry.ignored, 3)} had no effect.`,
        noteOnDepth(route, load),
        isRedirected &&
          `It answers ${route.path} only with a redirect, which was not followed. Name a path that does real work with --path.`,
        flag &&
          route.path !== flag.path &&
          `It does not answer ${flag.path}, so its load went to ${route.path || address}.`,
      ].filter((note) => typeof note === "string");
      return { traffic, notes, assertion: { expected, observed: "it does", holds: true } };
    }
    const refusal = refusalOf(load);
    if (refusal === undefined)
      return { traffic, assertion: await failureAtRest(runner, subject, load, expected) };
    refusals.push(`${address} (${refusal.text})`);
    if (entry) continue;
    hasAnswered ||= refusal.isAnswer;
    if (route.isNamed && (hasAnswered || route === plan.routes.at(-1))) {
      const advice = {
        of: subject.target,
        because: "The app refuses the request that --path names",
        evidence: refusals,
        change: "Correct --path, or the app.",
      };
      return { traffic, assertion: { expected, observed: refusal.text, holds: false, advice: [advice] } };
    }
  }
  if (refusals.length === 0 && obstacles[0]) return { traffic: { type: "unloaded", reason: obstacles[0] } };
  const reason = `no request succeeds on ${[...new Set(refusals)].join(" or ")}; name a path that does with --path, or use --load-command`;
  return { traffic: { type: "unloaded", reason } };
}
