// The scenarios that disrupt. Each takes workloads that are at rest under load, and records a result for each of them.
import { realMs } from "#base/time";
import { falseIfRefused, waitUntil } from "#drill/run/waiting";
import { podsOfWorkload, specOf } from "#judge/advice/workloads";
import { secondsOf } from "#judge/request-measures";
import { routingLagMs, usualStaleRouteMs } from "#judge/routes";
import type { StatefulSet } from "#kube/types";
import { during, stateNow, type Timeline, type Window } from "#record/record";
import {
  routeOf,
  type Assertion,
  type WorkloadSubject,
  type Scenario,
  type ScenarioRun,
} from "../model/scenario-run.ts";
import { CommandLoad } from "../runner/command-load.ts";
import {
  hasFreeRequests,
  nextRound,
  readyPodsOf,
  rolloutDelaysMs,
  runsOnlyStandIns,
} from "../runner/grouping.ts";
import type { ScenarioRunner } from "../runner/scenario-runner.ts";
import { settle } from "../runner/settling.ts";
import { evictFrom } from "./eviction.ts";
import { spike } from "./spike.ts";

const NOTICE_TIMEOUT_MS = 180_000;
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

/**
 * Waits until every workload is fully available again, and gives the failures by workload id. `givenUp` are those that
 * have had their time already, and get no more.
 */
export type Recover = (givenUp?: readonly WorkloadSubject[]) => Promise<ReadonlyMap<string, Assertion>>;
export type Disruption = (
  runner: ScenarioRunner,
  subjects: readonly WorkloadSubject[],
  recover: Recover,
) => Promise<void>;

const namesOf = (subjects: readonly WorkloadSubject[]): string =>
  subjects.map(({ target }) => target).join(", ");
const routedByMs = (runner: ScenarioRunner): number =>
  Math.ceil((runner.nowMs + routingLagMs(runner.context.timeline)) / 1000) * 1000;

const orPassed = (assertion: Assertion | undefined, expected: string): Assertion =>
  assertion ?? { expected, observed: "it did", holds: true };

const podKill: Disruption = async (runner, subjects, recover) => {
  const fromMs = await runner.beginPhase(`pod kill: ${namesOf(subjects)}`);
  const givenUp: WorkloadSubject[] = [];
  const kill = async (subject: WorkloadSubject): Promise<Omit<ScenarioRun, "window">> => {
    const { target, workload } = subject;
    const canCrash = runner.context.capabilities.has("inject");
    const killing = canCrash
      ? runner.runStep({ type: "inject", target, fault: "crash", injection: { type: "crash" }, count: 1 })
      : runner.runStep({ type: "delete", target, pods: 1, gracePeriodSeconds: 1 });
    const wasKilled = await killing.then(() => true, falseIfRefused);
    if (!wasKilled) return { scenario: "pod-kill", subject, untested: "it had no running container to kill" };
    const judgedFromMs = routedByMs(runner);
    const commands = new CommandLoad([subject], runner.context, { fromMs: judgedFromMs });
    const recovery = orPassed(await settle(runner, workload, fromMs), `${target} recovers`);
    if (!recovery.holds) givenUp.push(subject);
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
  const scenarioRuns = await Promise.all(subjects.map(kill));
  const toMs = await runner.endPhase(
    Math.max(...scenarioRuns.map(({ judgedFromMs = 0 }) => judgedFromMs)) + 1,
  );
  for (const scenarioRun of scenarioRuns) runner.record({ ...scenarioRun, window: { fromMs, toMs } });
  await recover(givenUp);
};

/** Why a restart would replace none of the workload's pods, if that is so. */
function rolloutSkipReason({ workload }: WorkloadSubject): string | undefined {
  const { updateStrategy } = (workload.object as StatefulSet).spec;
  if (updateStrategy?.type === "OnDelete") return "its updateStrategy is OnDelete";
  const partition = updateStrategy?.rollingUpdate?.partition ?? 0;
  return partition > 0 && partition >= (specOf(workload).replicas ?? 1)
    ? "its partition holds every pod back"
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
 * Raises the rate of the workloads whose rollout is repeated, so that a request is likelier to meet a pod as it exits,
 * and lowers it again after their last round. Only stand-ins whose requests cost nothing get the higher rate.
 */
async function adjustRates(
  runner: ScenarioRunner,
  {
    tried,
    next,
    isFirstRound,
  }: { tried: readonly WorkloadSubject[]; next: readonly WorkloadSubject[]; isFirstRound: boolean },
): Promise<void> {
  const { ratePerSecond } = runner.plan;
  if (ratePerSecond >= RETRY_RATE) return;
  const raisedRate = Math.max(ratePerSecond, Math.ceil(RETRY_RATE / Math.sqrt(next.length)));
  for (const subject of tried.filter(
    (each) => routeOf(each) && hasFreeRequests(runner.context.timeline, each),
  )) {
    const isRepeated = next.includes(subject);
    const hasRaisedRate = !isFirstRound;
    if (isRepeated === hasRaisedRate) continue;
    await runner.stopLoad(subject.target);
    await runner.startLoad(subject, routeOf(subject) ?? "", isRepeated ? raisedRate : ratePerSecond);
  }
}

const rollout: Disruption = async (runner, all, recover) => {
  const { clock, signal, timeline } = runner.context;
  for (const each of all)
    if (rolloutSkipReason(each)) runner.recordOmission("rollout", each, { skipped: rolloutSkipReason(each) });
  let left = all.filter((each) => !rolloutSkipReason(each));
  const stalled: WorkloadSubject[] = [];
  for (let round = 1; left.length > 0; round++) {
    const fromMs = await runner.beginPhase(`rollout${round > 1 ? " again" : ""}: ${namesOf(left)}`);
    const podCounts = left.map((each) => readyPodsOf(timeline, each).length);
    const delaysMs = rolloutDelaysMs(podCounts, runner.context.sharedCpuCount ?? Infinity);
    const restart = async (
      { target, workload }: WorkloadSubject,
      at: number,
    ): Promise<Assertion | undefined> => {
      await clock.sleep(realMs(delaysMs[at] ?? 0), signal);
      await runner.runStep({ type: "restart", target });
      return settle(runner, workload, fromMs);
    };
    const commands = new CommandLoad(left, runner.context);
    await commands.underWay();
    const failures = await Promise.all(left.map(restart));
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
      if (unnoticed.includes(subject) && round < MAX_ROLLOUTS) continue;
      const untested = unnoticed.includes(subject)
        ? "its pods exit before the routes to them are gone, and no request happened to come just then; raise --rate, or give it a preStop hook"
        : undefined;
      const assertions = [
        orPassed(failures[at], `the rollout of ${subject.target} completes`),
        ...ofCommand(subject),
      ];
      runner.record({ scenario: "rollout", subject, window, assertions, untested, isMeasured: true });
    }
    const next = round < MAX_ROLLOUTS ? unnoticed : [];
    await adjustRates(runner, { tried: left, next, isFirstRound: round === 1 });
    left = next;
  }
  for (const { target, kind } of stalled)
    if (kind === "Deployment") await runner.runStep({ type: "undo", target });
  await recover(stalled.filter(({ kind }) => kind !== "Deployment"));
};

/** Disrupts one node after another, until each workload has lost the node that has most of its pods. */
const byNode =
  (
    scenario: Scenario,
    attempt: "kill" | "cordon",
    disrupt: (
      runner: ScenarioRunner,
      node: string,
      affected: readonly WorkloadSubject[],
      recover: Recover,
    ) => Promise<void>,
  ): Disruption =>
  async (runner, subjects, recover) => {
    const { timeline, control } = runner.context;
    const obstacle =
      control.obstacleTo?.({ type: attempt }) ??
      (timeline.nodes.length < 2
        ? `the cluster has one node${control.obstacleTo ? "" : "; give it more in the file that -f names"}`
        : undefined);
    let left = subjects;
    while (obstacle === undefined) {
      const round = nextRound(timeline, left);
      if (!round) break;
      const { node, affected } = round;
      await disrupt(runner, node, affected, recover);
      left = left.filter((each) => !affected.includes(each));
    }
    const untested = obstacle ?? "it had no ready pod";
    for (const each of left) runner.recordOmission(scenario, each, { untested });
  };

/**
 * On an external cluster, a node sends a source port to the dead pod that last left it unanswered for two more minutes.
 * Pods that call each other reuse their ports, and would fail the next scenario for that.
 */
async function untilDeadPodsAreForgotten(runner: ScenarioRunner, sinceMs: number): Promise<void> {
  const { realNodes, timeline } = runner.context;
  const mayCall = [...runner.workloads.values()].some((each) => !runsOnlyStandIns(timeline, each, /Needs$/));
  if (realNodes && mayCall) await runner.endPhase(sinceMs + UNANSWERED_CONNECTION_MS);
}

const nodeLoss = byNode("node-loss", "kill", async (runner, node, affected, recover) => {
  const { timeline } = runner.context;
  const fromMs = await runner.beginPhase(`node loss (${node}): ${namesOf(affected)}`);
  await runner.runStep({ type: "kill", target: `node/${node}` });
  const isNoticed = (): boolean =>
    !timeline.pods.some((pod) => pod.node === node && stateNow(pod) === "ready");
  const wasNoticed = await waitUntil(isNoticed, { limitMs: NOTICE_TIMEOUT_MS, speed: 8 }, runner.context);
  const judgedFromMs = routedByMs(runner);
  const ofCommand = await new CommandLoad(wasNoticed ? affected : [], runner.context, {
    fromMs: judgedFromMs,
  }).finish();
  const window = { fromMs, toMs: await runner.endPhase(judgedFromMs + 1) };
  await runner.runStep({ type: "start", target: `node/${node}` });
  const failures = await recover();
  await untilDeadPodsAreForgotten(runner, judgedFromMs);
  const untested = wasNoticed ? undefined : "the cluster did not notice the node's loss";
  for (const subject of affected) {
    const assertions = [
      orPassed(failures.get(subject.id), `${subject.target} recovers once the node is back`),
      ...ofCommand(subject),
    ];
    runner.record({
      scenario: "node-loss",
      subject,
      window,
      judgedFromMs,
      node,
      assertions,
      untested,
      isMeasured: wasNoticed,
    });
  }
});

const drainNodes = byNode("drain", "cordon", async (runner, node, affected, recover) => {
  const fromMs = await runner.beginPhase(`drain (${node}): ${namesOf(affected)}`);
  const commands = new CommandLoad(affected, runner.context);
  await commands.underWay();
  await runner.runStep({ type: "cordon", target: `node/${node}` });
  await runner.context.control.note("drain", `node/${node}`);
  const evictions = await Promise.all(affected.map((each) => evictFrom(runner, node, each, fromMs)));
  const ofCommand = await commands.finish();
  const window = {
    fromMs,
    toMs: await runner.endPhase(
      runner.nowMs + (evictions.some(({ notes }) => notes) ? routingLagMs(runner.context.timeline) : 0),
    ),
  };
  await runner.runStep({ type: "uncordon", target: `node/${node}` });
  const failures = await recover();
  for (const [at, subject] of affected.entries()) {
    const { assertion, notes } = evictions[at] ?? {};
    const assertions = [
      orPassed(assertion ?? failures.get(subject.id), `${subject.target} leaves ${node}, and recovers`),
      ...ofCommand(subject),
    ];
    runner.record({ scenario: "drain", subject, window, node, assertions, notes, isMeasured: true });
  }
});

const drain: Disruption = (runner, subjects, recover) => {
  const isDaemon = ({ kind }: WorkloadSubject): boolean => kind === "DaemonSet";
  for (const each of subjects.filter(isDaemon))
    runner.recordOmission("drain", each, { skipped: "a drain leaves a DaemonSet's pods in place" });
  return drainNodes(
    runner,
    subjects.filter((each) => !isDaemon(each)),
    recover,
  );
};

/**
 * The disruptions in the order that they run. A drain leaves pods crowded on the other nodes, so node loss comes before
 * it.
 */
export const DISRUPTIONS: readonly (readonly [Scenario, Disruption])[] = [
  ["pod-kill", podKill],
  ["rollout", rollout],
  ["node-loss", nodeLoss],
  ["drain", drain],
  ["spike", spike],
];
