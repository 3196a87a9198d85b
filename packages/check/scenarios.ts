// The standard disruptions. Each takes workloads that are at rest under load, and concludes a trial for each.
import { availableParallelism } from "node:os";
import { realMs } from "#base/time";
import { podsOfWorkload, specOf } from "#judge/advice/workloads";
import { secondsOf } from "#judge/request-measures";
import { routingLagMs, usualStaleRouteMs } from "#judge/routes";
import { during, stateNow, type Timeline, type Window } from "#record/record";
import { falseIfRefused, waitUntil } from "#drill/run/waiting";
import type { StatefulSet } from "#kube/types";
import { evictFrom } from "./eviction.ts";
import { isCostless, nextRound, readyPodsOf, rolloutDelaysMs } from "./grouping.ts";
import type { Rig } from "./rig.ts";
import { settle } from "./settling.ts";
import { spike } from "./spike.ts";
import { routeOf, type Attempt, type Candidate, type Scenario, type Trial } from "./trial.ts";

const NOTICE_LIMIT_MS = 180_000;
/** A pod that exits too soon fails only the few requests of a moment, so one rollout may miss them all. */
const MAX_ROLLOUTS = 3;
const CLOSER_LOOK_RATE = 200;

/** Waits for every workload to be whole again, and gives by id what kept any from that. */
export type Recover = () => Promise<ReadonlyMap<string, Attempt>>;
export type Disruption = (rig: Rig, candidates: readonly Candidate[], recover: Recover) => Promise<void>;

const namesOf = (candidates: readonly Candidate[]): string =>
  candidates.map(({ target }) => target).join(", ");
const routedByMs = (rig: Rig): number =>
  Math.ceil((rig.nowMs + routingLagMs(rig.stage.timeline)) / 1000) * 1000;

const orKept = (attempt: Attempt | undefined, expected: string): Attempt =>
  attempt ?? { expected, observed: "it did", holds: true };

const podKill: Disruption = async (rig, candidates, recover) => {
  const fromMs = await rig.begin(`pod kill: ${namesOf(candidates)}`);
  const kill = async (subject: Candidate): Promise<Omit<Trial, "window">> => {
    const { target, workload } = subject;
    const wasKilled = await rig
      .take({ type: "inject", target, fault: "crash", injection: { type: "crash" }, count: 1 })
      .then(() => true, falseIfRefused);
    if (!wasKilled) return { scenario: "pod-kill", subject, untested: "it had no running container to kill" };
    const judgedFromMs = routedByMs(rig);
    const attempts = [orKept(await settle(rig, workload, fromMs), `${target} recovers`)];
    return { scenario: "pod-kill", subject, attempts, judgedFromMs, isMeasured: true };
  };
  const trials = await Promise.all(candidates.map(kill));
  const toMs = await rig.end(Math.max(...trials.map(({ judgedFromMs = 0 }) => judgedFromMs)) + 1);
  for (const trial of trials) rig.conclude({ ...trial, window: { fromMs, toMs } });
  await recover();
};

/** Why a restart replaces none of its pods. */
function heldRolloutOf({ workload }: Candidate): string | undefined {
  const { updateStrategy } = (workload.object as StatefulSet).spec;
  if (updateStrategy?.type === "OnDelete") return "its updateStrategy is OnDelete";
  const partition = updateStrategy?.rollingUpdate?.partition ?? 0;
  return partition > 0 && partition >= (specOf(workload).replicas ?? 1)
    ? "its partition holds every pod back"
    : undefined;
}

/** Whether a pod of it exited while a route could still lead there, and yet no request failed. */
export function wasLucky(timeline: Timeline, candidate: Candidate, window: Window): boolean {
  if (routeOf(candidate) === undefined) return false;
  if (secondsOf({ timeline, window }, candidate.target).some(({ failed }) => failed > 0)) return false;
  return podsOfWorkload(timeline, candidate).some(({ states, containers }) => {
    const left = during(states, window).find(({ state }) => state === "terminating");
    const exitsMs = containers
      .flatMap(({ exits }) => exits.map(({ atMs }) => atMs))
      .filter((atMs) => atMs >= (left?.atMs ?? Infinity));
    const endedMs =
      exitsMs.length > 0 ? Math.max(...exitsMs) : states.find(({ state }) => state === "gone")?.atMs;
    return left !== undefined && endedMs !== undefined && endedMs - left.atMs < usualStaleRouteMs(timeline);
  });
}

const rollout: Disruption = async (rig, all, recover) => {
  const { clock, signal, timeline } = rig.stage;
  for (const each of all)
    if (heldRolloutOf(each)) rig.leaveOut("rollout", each, { skipped: heldRolloutOf(each) });
  let left = all.filter((each) => !heldRolloutOf(each));
  const stalled: Candidate[] = [];
  for (let round = 1; left.length > 0; round++) {
    const fromMs = await rig.begin(`rollout${round > 1 ? " again" : ""}: ${namesOf(left)}`);
    const podCounts = left.map((each) => readyPodsOf(timeline, each).length);
    const delaysMs = rolloutDelaysMs(podCounts, availableParallelism());
    const restart = async ({ target, workload }: Candidate, at: number): Promise<Attempt | undefined> => {
      await clock.sleep(realMs(delaysMs[at] ?? 0), signal);
      await rig.take({ type: "restart", target });
      return settle(rig, workload, fromMs);
    };
    const obstacles = await Promise.all(left.map(restart));
    const window = { fromMs, toMs: await rig.end() };
    const lucky = left.filter((each, at) => !obstacles[at] && wasLucky(timeline, each, window));
    for (const [at, subject] of left.entries()) {
      if (obstacles[at]) stalled.push(subject);
      if (lucky.includes(subject) && round < MAX_ROLLOUTS) continue;
      const untested = lucky.includes(subject)
        ? "its pods exit before the routes to them are gone, and no request happened to come just then; raise --rate, or give it a preStop hook"
        : undefined;
      const attempts = [orKept(obstacles[at], `the rollout of ${subject.target} completes`)];
      rig.conclude({ scenario: "rollout", subject, window, attempts, untested, isMeasured: true });
    }
    const isFaster = (each: Candidate): boolean =>
      isCostless(timeline, each) && rig.plan.ratePerSecond < CLOSER_LOOK_RATE;
    const next = round < MAX_ROLLOUTS ? lucky : [];
    for (const each of left.filter(isFaster)) {
      if (next.includes(each) === round > 1) continue;
      await rig.stopLoad(each.target);
      await rig.startLoad(
        each,
        routeOf(each) ?? "",
        next.includes(each)
          ? Math.max(rig.plan.ratePerSecond, Math.ceil(CLOSER_LOOK_RATE / Math.sqrt(next.length)))
          : undefined,
      );
    }
    left = next;
  }
  for (const { target, kind } of stalled) if (kind === "Deployment") await rig.take({ type: "undo", target });
  await recover();
};

/** Strikes one node after another, until each workload has lost the one with most of its pods. */
const byNode =
  (
    scenario: Scenario,
    strike: (rig: Rig, node: string, struck: readonly Candidate[], recover: Recover) => Promise<void>,
  ): Disruption =>
  async (rig, candidates, recover) => {
    const { timeline } = rig.stage;
    const isAlone = timeline.nodes.length < 2;
    let left = candidates;
    for (let round; !isAlone && (round = nextRound(timeline, left));) {
      const { node, struck } = round;
      await strike(rig, node, struck, recover);
      left = left.filter((each) => !struck.includes(each));
    }
    const untested = isAlone
      ? "the cluster has one node; give it more in the file that -f names"
      : "it had no ready pod";
    for (const each of left) rig.leaveOut(scenario, each, { untested });
  };

const nodeLoss = byNode("node-loss", async (rig, node, struck, recover) => {
  const { timeline } = rig.stage;
  const fromMs = await rig.begin(`node loss (${node}): ${namesOf(struck)}`);
  await rig.take({ type: "kill", target: `node/${node}` });
  const isNoticed = (): boolean =>
    !timeline.pods.some((pod) => pod.node === node && stateNow(pod) === "ready");
  const wasNoticed = await waitUntil(isNoticed, { limitMs: NOTICE_LIMIT_MS, speed: 8 }, rig.stage);
  const judgedFromMs = routedByMs(rig);
  const window = { fromMs, toMs: await rig.end(judgedFromMs + 1) };
  await rig.take({ type: "start", target: `node/${node}` });
  const obstacles = await recover();
  const untested = wasNoticed ? undefined : "the cluster did not notice the node's loss";
  for (const subject of struck) {
    const attempts = [orKept(obstacles.get(subject.id), `${subject.target} recovers once the node is back`)];
    rig.conclude({
      scenario: "node-loss",
      subject,
      window,
      judgedFromMs,
      node,
      attempts,
      untested,
      isMeasured: wasNoticed,
    });
  }
});

const drainNodes = byNode("drain", async (rig, node, struck, recover) => {
  const fromMs = await rig.begin(`drain (${node}): ${namesOf(struck)}`);
  await rig.take({ type: "cordon", target: `node/${node}` });
  await rig.stage.control.note("drain", `node/${node}`);
  const evictions = await Promise.all(struck.map((each) => evictFrom(rig, node, each, fromMs)));
  const window = {
    fromMs,
    toMs: await rig.end(
      rig.nowMs + (evictions.some(({ notes }) => notes) ? routingLagMs(rig.stage.timeline) : 0),
    ),
  };
  await rig.take({ type: "uncordon", target: `node/${node}` });
  const obstacles = await recover();
  for (const [at, subject] of struck.entries()) {
    const { attempt, notes } = evictions[at] ?? {};
    const attempts = [
      orKept(attempt ?? obstacles.get(subject.id), `${subject.target} leaves ${node}, and recovers`),
    ];
    rig.conclude({ scenario: "drain", subject, window, node, attempts, notes, isMeasured: true });
  }
});

const drain: Disruption = (rig, candidates, recover) => {
  const isDaemon = ({ kind }: Candidate): boolean => kind === "DaemonSet";
  for (const each of candidates.filter(isDaemon))
    rig.leaveOut("drain", each, { skipped: "a drain leaves a DaemonSet's pods in place" });
  return drainNodes(
    rig,
    candidates.filter((each) => !isDaemon(each)),
    recover,
  );
};

/** In the order that they run: a drain leaves pods crowded on the other nodes, so node loss comes before it. */
export const DISRUPTIONS: readonly (readonly [Scenario, Disruption])[] = [
  ["pod-kill", podKill],
  ["rollout", rollout],
  ["node-loss", nodeLoss],
  ["drain", drain],
  ["spike", spike],
];
