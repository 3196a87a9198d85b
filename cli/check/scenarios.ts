// The standard disruptions. Each takes Deployments that are at rest under load, and concludes a trial for each.
import { isStuck } from "#diagnosis/finding";
import { workloadMs, workloadSeconds } from "#kit/time";
import { pods } from "#kube/resources";
import { drain } from "#scheduling/drain";
import { ROUTING_PERIOD_MS } from "../drill/judge/object-findings.ts";
import { waitUntil } from "../drill/run/waiting.ts";
import { isCostless, nextRound, podsOf, readyPodsOf } from "./grouping.ts";
import type { Rig } from "./rig.ts";
import { SPIKE_FACTOR, type Candidate, type Scenario, type Trial } from "./trial.ts";

/** For a crash to reach the pod's status, and that the endpoints. */
const REPORTING_MS = 1000;
const NOTICE_LIMIT_MS = 180_000;
const SPIKE_MS = 8000;

type Disruption = (rig: Rig, candidates: readonly Candidate[], recover: () => Promise<void>) => Promise<void>;

const namesOf = (candidates: readonly Candidate[]): string =>
  candidates.map(({ target }) => target).join(", ");
const wholeSecond = (ms: number): number => Math.ceil(ms / 1000) * 1000;
const routedByMs = (rig: Rig): number => rig.nowMs + ROUTING_PERIOD_MS + rig.stage.routingDelayMs;

function concludeAll(
  rig: Rig,
  candidates: readonly Candidate[],
  shared: Omit<Trial, "candidate">,
  obstacles: readonly Trial["obstacle"][] = [],
): void {
  for (const [index, candidate] of candidates.entries()) {
    rig.conclude({
      ...shared,
      candidate,
      load: candidate.route && candidate.target,
      obstacle: obstacles[index],
    });
  }
}

const podKill: Disruption = async (rig, candidates, recover) => {
  const fromMs = await rig.begin(`pod kill: ${namesOf(candidates)}`);
  for (const { target } of candidates) {
    await rig.take({ type: "inject", target, fault: "crash", injection: { type: "crash" }, count: 1 });
  }
  const judgedFromMs = wholeSecond(routedByMs(rig) + REPORTING_MS);
  await rig.end(judgedFromMs);
  const obstacles = await Promise.all(candidates.map((each) => rig.settle(each)));
  const window = { fromMs, toMs: await rig.end() };
  concludeAll(rig, candidates, { scenario: "pod-kill", window, judgedFromMs }, obstacles);
  if (obstacles.some(Boolean)) await recover();
};

const rollout: Disruption = async (rig, candidates, recover) => {
  const fromMs = await rig.begin(`rollout: ${namesOf(candidates)}`);
  for (const { target } of candidates) await rig.take({ type: "restart", target });
  const obstacles = await Promise.all(candidates.map((each) => rig.settle(each)));
  concludeAll(rig, candidates, { scenario: "rollout", window: { fromMs, toMs: await rig.end() } }, obstacles);
  const stalled = candidates.filter((_, index) => obstacles[index]);
  for (const { target } of stalled) await rig.take({ type: "undo", target });
  if (stalled.length > 0) await recover();
};

/** Strikes one node after another, until each Deployment has lost the one with most of its pods. */
const byNode =
  (
    scenario: Scenario,
    strike: (rig: Rig, node: string, struck: readonly Candidate[]) => Promise<void>,
  ): Disruption =>
  async (rig, candidates, recover) => {
    const { timeline } = rig.stage;
    const isAlone = timeline.nodes.length < 2;
    let left = candidates;
    for (let round; !isAlone && (round = nextRound(timeline, left));) {
      const { node, struck } = round;
      await strike(rig, node, struck);
      await recover();
      left = left.filter((each) => !struck.includes(each));
    }
    for (const each of left)
      rig.skip(scenario, each, isAlone ? "the cluster has one node" : "it had no ready pod");
  };

const nodeLoss = byNode("node-loss", async (rig, node, struck) => {
  const { timeline } = rig.stage;
  const fromMs = await rig.begin(`node loss (${node}): ${namesOf(struck)}`);
  await rig.take({ type: "kill", target: `node/${node}` });
  const isNoticed = (): boolean =>
    !timeline.pods.some((pod) => pod.node === node && pod.states.at(-1)?.state === "ready");
  await waitUntil(isNoticed, { limitMs: NOTICE_LIMIT_MS, speed: 8 }, rig.stage);
  const judgedFromMs = wholeSecond(routedByMs(rig));
  const window = { fromMs, toMs: await rig.end(judgedFromMs + 1) };
  concludeAll(rig, struck, { scenario: "node-loss", window, judgedFromMs, node });
  await rig.take({ type: "start", target: `node/${node}` });
});

/** Only its own pods, so that no other workload's budget or outage counts against it. */
async function evictFrom(rig: Rig, node: string, candidate: Candidate): Promise<Trial["obstacle"]> {
  const { api, clock, timeline } = rig.stage;
  const own = new Set(podsOf(timeline, candidate).map(({ uid }) => uid));
  const victims = (await api.list(pods, candidate.deployment.metadata.namespace)).filter(
    ({ metadata, spec }) => spec.nodeName === node && own.has(metadata.uid),
  );
  for (let left = victims; left.length > 0;) {
    // Evictions that a budget grants go at once. The rest wait until those pods are replaced.
    const countBefore = left.length;
    const [refusal = ""] = await drain(left, api, clock, {
      retryPeriod: workloadMs(500),
      evictionLimit: workloadSeconds(2),
      terminationLimit: workloadSeconds(600),
    });
    const ready = new Set(readyPodsOf(timeline, candidate).map(({ uid }) => uid));
    left = left.filter(({ metadata }) => refusal !== "" && ready.has(metadata.uid));
    if (left.length === countBefore) {
      return {
        expected: `${node} can be drained`,
        observed: refusal,
        diagnosis: await rig.diagnose(candidate.target),
      };
    }
    const obstacle = await rig.settle(candidate);
    if (obstacle) return obstacle;
  }
  return undefined;
}

const drainNode = byNode("drain", async (rig, node, struck) => {
  const fromMs = await rig.begin(`drain (${node}): ${namesOf(struck)}`);
  await rig.take({ type: "cordon", target: `node/${node}` });
  await rig.stage.control.note("drain", `node/${node}`);
  const obstacles = await Promise.all(struck.map((each) => evictFrom(rig, node, each)));
  concludeAll(rig, struck, { scenario: "drain", window: { fromMs, toMs: await rig.end() }, node }, obstacles);
  await rig.take({ type: "uncordon", target: `node/${node}` });
});

async function blindAutoscaler(rig: Rig, { autoscaler, target }: Candidate): Promise<Trial["obstacle"]> {
  const diagnosis = autoscaler && (await rig.diagnose(target));
  // An external metric has no value unless someone sets one, which is no fault of the manifest.
  const findings = diagnosis?.findings.filter(
    (each) =>
      isStuck(each) &&
      each.cause === "hpa-blind" &&
      each.evidence.some((line) => /missing request|AmbiguousSelector/.test(line)),
  );
  if (!diagnosis || !findings?.length) return undefined;
  return {
    expected: "its autoscaler can scale it",
    observed: "it is blind",
    diagnosis: { ...diagnosis, findings },
  };
}

/** One at a time, as each needs the host's CPU. */
const spike: Disruption = async (rig, candidates) => {
  await rig.stopLoad();
  for (const candidate of candidates) {
    const { route, target, unloaded = "" } = candidate;
    const costless = "the stand-in's requests cost nothing, so no rate would strain it";
    const skipped = route ? isCostless(rig.stage.timeline, candidate) && costless : unloaded;
    const obstacle = await blindAutoscaler(rig, candidate);
    if (skipped && !obstacle) {
      rig.skip("spike", candidate, skipped);
      continue;
    }
    const fromMs = await rig.begin(`spike: ${target}`);
    if (route && !skipped) {
      await rig.startLoad(candidate, route, rig.ratePerSecond * SPIKE_FACTOR);
      await rig.take({ type: "wait", forMs: SPIKE_MS });
      await rig.stopLoad();
    }
    const window = { fromMs, toMs: await rig.end() };
    rig.conclude({ scenario: "spike", candidate, window, load: skipped ? undefined : target, obstacle });
  }
};

/** In the order that they run: a drain leaves pods crowded on the other nodes, so node loss comes before it. */
export const DISRUPTIONS: readonly (readonly [Scenario, Disruption])[] = [
  ["pod-kill", podKill],
  ["rollout", rollout],
  ["node-loss", nodeLoss],
  ["drain", drainNode],
  ["spike", spike],
];
