// The scenarios that disrupt. Each takes a wave of workloads that are at rest, and gives a result for each of them.
import { falseIfRefused, waitUntil } from "#drill/run/waiting";
import { podsOfWorkload, specOf, type Workload } from "#judge/advice/workloads";
import { secondsOf } from "#judge/request-measures";
import { routingLagMs, usualStaleRouteMs } from "#judge/routes";
import type { StatefulSet } from "#kube/types";
import { during, stateNow, type Timeline, type Window } from "#record/record";
import type { Assertion, Omission, WorkloadSubject, ScenarioRun } from "../model/scenario-run.ts";
import { CommandLoad } from "../runner/command-load.ts";
import {
  hasFreeRequests,
  nextRound,
  readyPodsOf,
  runsOnlyStandIns,
  withoutInitContainers,
} from "../runner/grouping.ts";
import type { ScenarioRunner } from "../runner/scenario-runner.ts";
import { isLeavingUnwatched, settle, untilOldPodsAreGone } from "../runner/settling.ts";
import { brieflyLoaded, inTurns } from "../runner/turns.ts";
import { runsToCompletion } from "../start/jobs.ts";
import type { Disruption, Wave } from "./disruption.ts";
import { evictFrom } from "./eviction.ts";
import { spike } from "./spike.ts";

const NOTICE_TIMEOUT_MS = 180_000;
/** The least time for which requests meet a lost node. The window then ends on the next whole second. */
const MIN_JUDGED_MS = 200;
/**
 * The most times that a rollout is run. A pod that exits too soon fails requests only for a moment, so one rollout may
 * show nothing.
 */
const MAX_ROLLOUTS = 3;
/** A little over the default of `nf_conntrack_tcp_timeout_syn_sent`. */
const UNANSWERED_CONNECTION_MS = 125_000;
const RETRY_RATE = 200;
const DELETED_NOTE =
  "A pod was deleted with a grace period of 1s, as the API cannot kill a container. A restart in place was not tried.";

const namesOf = (subjects: readonly WorkloadSubject[]): string =>
  subjects.map(({ target }) => target).join(", ");
const routedByMs = (runner: ScenarioRunner): number =>
  Math.ceil((runner.nowMs + routingLagMs(runner.context.timeline)) / 1000) * 1000;

const orPassed = (assertion: Assertion | undefined, expected: string): Assertion =>
  assertion ?? { expected, observed: "it did", holds: true };

/** The target whose pod is killed. A pod that has been restarted would first sit out a back-off, so another is taken. */
function victimOf({ context: { timeline, names } }: ScenarioRunner, subject: WorkloadSubject): string {
  const pods = readyPodsOf(timeline, subject);
  const fresh = pods.filter(({ containers }) =>
    containers.every(({ restartsAtMs }) => restartsAtMs.length === 0),
  );
  return fresh[0] && fresh.length < pods.length ? names.shorten(fresh[0].id) : subject.target;
}

async function killPods(runner: ScenarioRunner, { subjects, recover }: Wave): Promise<ScenarioRun[]> {
  const fromMs = await runner.beginPhase(`pod kill: ${namesOf(subjects)}`, subjects);
  const givenUp: WorkloadSubject[] = [];
  const kill = async (subject: WorkloadSubject): Promise<Omit<ScenarioRun, "window">> => {
    const { target, workload } = subject;
    const canCrash = runner.context.capabilities.has("inject");
    const killing = canCrash
      ? runner.runStep({
          type: "inject",
          target: victimOf(runner, subject),
          fault: "crash",
          injection: { type: "crash" },
          count: 1,
        })
      : runner.runStep({ type: "delete", target, pods: 1, gracePeriodSeconds: 1 });
    const wasKilled = await killing.then(() => true, falseIfRefused);
    if (!wasKilled) return { scenario: "pod-kill", subject, untested: "it had no running container to kill" };
    const judgedFromMs = routedByMs(runner);
    const commands = new CommandLoad([subject], runner.context, { fromMs: judgedFromMs });
    const recovery = orPassed(await settle(runner, workload, { sinceMs: fromMs }), `${target} recovers`);
    if (!recovery.holds) givenUp.push(subject);
    await runner.sleepUntil(judgedFromMs);
    const assertions = [recovery, ...(await commands.finish())(subject)];
    return {
      scenario: "pod-kill",
      subject,
      assertions,
      judgedFromMs,
      isMeasured: true,
      notes: canCrash ? [] : [DELETED_NOTE],
    };
  };
  const scenarioRuns = await inTurns(runner, subjects, { podCountOf: () => 1, disrupt: kill });
  const toMs = await runner.endPhase(
    Math.max(...scenarioRuns.map(({ judgedFromMs = 0 }) => judgedFromMs)) + 1,
  );
  await recover(givenUp);
  return scenarioRuns.map((scenarioRun) => ({ ...scenarioRun, window: { fromMs, toMs } }));
}

/** Why a restart would replace none of the workload's pods, if that is so. */
function rolloutOmissionOf({ workload }: WorkloadSubject): Omission | undefined {
  const { updateStrategy } = (workload.object as StatefulSet).spec;
  if (updateStrategy?.type === "OnDelete") return { skipped: "its updateStrategy is OnDelete" };
  const partition = updateStrategy?.rollingUpdate?.partition ?? 0;
  return partition > 0 && partition >= (specOf(workload).replicas ?? 1)
    ? { skipped: "its partition holds every pod back" }
    : undefined;
}

/** Whether a pod of the workload exited while a route could still lead to it, and yet no request failed. */
export function exitedEarlyUnnoticed(timeline: Timeline, subject: WorkloadSubject, window: Window): boolean {
  if (subject.traffic.type !== "loaded" && subject.traffic.type !== "command") return false;
  if (secondsOf({ timeline, window }, subject.target).some(({ failed }) => failed > 0)) return false;
  return podsOfWorkload(timeline, subject).some(({ states, containers }) => {
    const left = during(states, window).find(({ state }) => state === "terminating");
    const exitsMs = containers
      .flatMap(({ exits }) => exits.map(({ atMs }) => atMs))
      .filter((atMs) => atMs >= (left?.atMs ?? Infinity));
    const endedMs =
      exitsMs.length > 0 ? Math.max(...exitsMs) : states.find(({ state }) => state === "gone")?.atMs;
    return left !== undefined && endedMs !== undefined && endedMs - left.atMs < usualStaleRouteMs(timeline);
  });
}

/**
 * The rate for a rollout that is repeated, at which a request is likelier to meet a pod as it exits. Only stand-ins whose
 * requests cost nothing get a higher one.
 */
const repeatRateOf = ({ context, plan }: ScenarioRunner, subject: WorkloadSubject, count: number): number =>
  Math.max(
    plan.ratePerSecond,
    hasFreeRequests(context.timeline, subject) ? Math.ceil(RETRY_RATE / Math.sqrt(count)) : 0,
  );

async function rollOut(runner: ScenarioRunner, { subjects, recover }: Wave): Promise<ScenarioRun[]> {
  const { timeline } = runner.context;
  const results = new Map<WorkloadSubject, ScenarioRun>();
  const stalled: WorkloadSubject[] = [];
  let left = subjects;
  for (let round = 1; left.length > 0 && round <= MAX_ROLLOUTS; round++) {
    await untilOldPodsAreGone(runner);
    const fromMs = await runner.beginPhase(`rollout${round > 1 ? " again" : ""}: ${namesOf(left)}`, left);
    const restart = async ({ target, workload }: WorkloadSubject): Promise<Assertion | undefined> => {
      await runner.runStep({ type: "restart", target });
      return settle(runner, workload, { sinceMs: fromMs });
    };
    const commands = new CommandLoad(left, runner.context);
    await commands.underWay();
    const failures = await inTurns(runner, left, {
      rateOf: (each) => (round > 1 ? repeatRateOf(runner, each, left.length) : undefined),
      podCountOf: (each) => readyPodsOf(timeline, each).length,
      disrupt: restart,
    });
    const ofCommand = await commands.finish();
    const window = { fromMs, toMs: await runner.endPhase() };
    const unnoticed = left.filter(
      (each, at) =>
        !failures[at] &&
        ofCommand(each).every(({ holds }) => holds) &&
        exitedEarlyUnnoticed(timeline, each, window),
    );
    for (const [at, subject] of left.entries()) {
      if (failures[at]) stalled.push(subject);
      const untested = unnoticed.includes(subject)
        ? "its pods exit before the routes to them are gone, and no request happened to come just then; raise --rate, or give it a preStop hook"
        : undefined;
      const assertions = [
        orPassed(failures[at], `the rollout of ${subject.target} completes`),
        ...ofCommand(subject),
      ];
      results.set(subject, { scenario: "rollout", subject, window, assertions, untested, isMeasured: true });
    }
    left = unnoticed;
  }
  for (const { target, kind } of stalled)
    if (kind === "Deployment") await runner.runStep({ type: "undo", target });
  await recover(stalled.filter(({ kind }) => kind !== "Deployment"));
  return [...results.values()];
}

/** Why no node can be killed or cordoned, if none can. */
function nodeOmissionOf({ context }: ScenarioRunner, attempt: "kill" | "cordon"): Omission | undefined {
  const { timeline, control } = context;
  const obstacle = control.obstacleTo?.({ type: attempt });
  if (obstacle !== undefined) return { untested: obstacle };
  const help = control.obstacleTo ? "" : "; give it more in the file that -f names";
  return timeline.nodes.length < 2 ? { untested: `the cluster has one node${help}` } : undefined;
}

/**
 * On an external cluster, a node sends a source port to the dead pod that last left it unanswered for two more minutes.
 * Pods that call each other reuse their ports, and would fail the next scenario for that.
 */
async function untilDeadPodsAreForgotten(runner: ScenarioRunner, sinceMs: number): Promise<void> {
  const { realNodes, timeline } = runner.context;
  const mayCall = [...runner.workloads.values()].some((each) => !runsOnlyStandIns(timeline, each, /Needs$/));
  if (realNodes && mayCall) await runner.endPhase(sinceMs + UNANSWERED_CONNECTION_MS);
}

/**
 * Whether every workload of the wave loses all its pods with the node, and no other can be harmed by that. Each then
 * fails whatever the cluster does next, so there is no need to wait until it notices.
 */
function isFailureCertain(runner: ScenarioRunner, { subjects, node }: Wave): boolean {
  const timeline = withoutInitContainers(runner.context.timeline);
  const losesAll = (subject: WorkloadSubject): boolean =>
    runner.passive.has(subject.id) && readyPodsOf(timeline, subject).every((pod) => pod.node === node);
  const callsNothing = (workload: Workload): boolean =>
    runsToCompletion(workload) || runsOnlyStandIns(timeline, workload, /Needs$/);
  return subjects.every(losesAll) && [...runner.workloads.values()].every(callsNothing);
}

/** Waits until the cluster has noticed the node's loss. Gives the time by which routes have followed, if it does. */
async function untilNoticed(runner: ScenarioRunner, node: string | undefined): Promise<number | undefined> {
  const wasNoticed = await waitUntil(
    () => !runner.context.timeline.pods.some((pod) => pod.node === node && stateNow(pod) === "ready"),
    { limitMs: NOTICE_TIMEOUT_MS, speed: 8, ignoresPod: (pod) => isLeavingUnwatched(runner, pod) },
    runner.context,
  );
  return wasNoticed ? routedByMs(runner) : undefined;
}

async function loseNode(runner: ScenarioRunner, wave: Wave): Promise<ScenarioRun[]> {
  const { subjects, node, recover } = wave;
  const fromMs = await runner.beginPhase(`node loss (${node}): ${namesOf(subjects)}`, subjects);
  await Promise.all(subjects.map((each) => runner.load(each)));
  const isCertain = isFailureCertain(runner, wave);
  await runner.runStep({ type: "kill", target: `node/${node}` });
  const judgedFromMs = isCertain ? undefined : await untilNoticed(runner, node);
  const isMeasured = isCertain || judgedFromMs !== undefined;
  const ofCommand = await new CommandLoad(isMeasured ? subjects : [], runner.context, {
    fromMs: judgedFromMs,
  }).finish();
  const leastMs = (judgedFromMs ?? runner.nowMs) + MIN_JUDGED_MS;
  // No later request is judged. Each could take its whole time-out, and the node's pods will need the CPU.
  const stopLoads = async (): Promise<void> => {
    await runner.sleepUntil(Math.ceil(leastMs / 1000) * 1000);
    await Promise.all(brieflyLoaded(runner, subjects).map(({ target }) => runner.stopLoad(target)));
  };
  const [toMs] = await Promise.all([runner.endPhase(leastMs), stopLoads()]);
  const window = { fromMs, toMs };
  await runner.runStep({ type: "start", target: `node/${node}` });
  const failures = await recover();
  await untilDeadPodsAreForgotten(runner, judgedFromMs ?? toMs);
  const untested = isMeasured ? undefined : "the cluster did not notice the node's loss";
  return subjects.map((subject) => {
    const assertions = [
      orPassed(failures.get(subject.id), `${subject.target} recovers once the node is back`),
      ...ofCommand(subject),
    ];
    return { scenario: "node-loss", subject, window, judgedFromMs, node, assertions, untested, isMeasured };
  });
}

async function drainNode(
  runner: ScenarioRunner,
  { subjects, node = "", recover }: Wave,
): Promise<ScenarioRun[]> {
  const { timeline, control } = runner.context;
  await untilOldPodsAreGone(runner);
  const fromMs = await runner.beginPhase(`drain (${node}): ${namesOf(subjects)}`, subjects);
  const commands = new CommandLoad(subjects, runner.context);
  await commands.underWay();
  await runner.runStep({ type: "cordon", target: `node/${node}` });
  await control.note("drain", `node/${node}`);
  const evictions = await inTurns(runner, subjects, {
    podCountOf: (each) => readyPodsOf(timeline, each).filter((pod) => pod.node === node).length,
    disrupt: (each) => evictFrom(runner, node, each, fromMs),
  });
  const ofCommand = await commands.finish();
  const window = { fromMs, toMs: await runner.endPhase() };
  await runner.runStep({ type: "uncordon", target: `node/${node}` });
  const failures = await recover();
  return subjects.map((subject, at) => {
    const { assertion, notes } = evictions[at] ?? {};
    const assertions = [
      orPassed(assertion ?? failures.get(subject.id), `${subject.target} leaves ${node}, and recovers`),
      ...ofCommand(subject),
    ];
    return { scenario: "drain", subject, window, node, assertions, notes, isMeasured: true };
  });
}

/**
 * The disruptions in the order that they run. A drain leaves pods crowded on the other nodes, so node loss comes before
 * it. Both go from node to node, until each workload has lost the node that has most of its pods.
 */
export const DISRUPTIONS: readonly Disruption[] = [
  { scenario: "pod-kill", run: killPods },
  {
    scenario: "rollout",
    replacesPods: true,
    omissionOf: (_, subject) => rolloutOmissionOf(subject),
    run: rollOut,
  },
  { scenario: "node-loss", omissionOf: (runner) => nodeOmissionOf(runner, "kill"), nextRound, run: loseNode },
  {
    scenario: "drain",
    replacesPods: true,
    omissionOf: (runner, { kind }) =>
      kind === "DaemonSet"
        ? { skipped: "a drain leaves a DaemonSet's pods in place" }
        : nodeOmissionOf(runner, "cordon"),
    nextRound,
    run: drainNode,
  },
  spike,
];
