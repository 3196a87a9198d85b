// Evicts only one workload's pods from a node, so that no other workload's budget or outage counts against it.
import { realMs, realSeconds } from "#base/time";
import { isStuck } from "#diagnosis/finding";
import { blockingBudgetAdvice } from "#judge/advice/availability";
import { podsOfWorkload, specOf } from "#judge/advice/workloads";
import { routingLagMs } from "#judge/routes";
import { pods } from "#kube/resources";
import { formatSelector } from "#kube/selectors";
import { drain } from "#scheduling/drain";
import type { Assertion, WorkloadSubject } from "../model/scenario-run.ts";
import { readyPodsOf } from "../runner/grouping.ts";
import type { ScenarioRunner } from "../runner/scenario-runner.ts";
import { diagnoseWorkload, failedAssertion, settle } from "../runner/settling.ts";

/** A budget's status lags behind its pods, so a refusal that its settings do not explain is retried this many times. */
const MAX_REFUSALS = 10;

export interface Eviction {
  /** The failure, if the workload's pods could not leave the node. */
  readonly assertion?: Assertion;
  readonly notes?: readonly string[];
}

export async function evictFrom(
  runner: ScenarioRunner,
  node: string,
  subject: WorkloadSubject,
  fromMs: number,
): Promise<Eviction> {
  const { api, clock, timeline } = runner.context;
  const { workload } = subject;
  const own = new Set(podsOfWorkload(timeline, subject).map(({ uid }) => uid));
  const expected = `${node} can be drained`;
  const query = { labelSelector: formatSelector(specOf(workload).selector) };
  let left = (await api.listing(pods, subject.namespace, undefined, query)).items.filter(
    ({ metadata, spec }) => spec.nodeName === node && own.has(metadata.uid),
  );
  for (let refusals = 0; left.length > 0;) {
    // Evictions that a budget grants go at once. The rest wait until those pods are replaced.
    const countBefore = left.length;
    const [refusal = ""] = await drain(left, api, clock, {
      retryPeriod: realMs(500),
      evictionLimit: realSeconds(2),
    });
    await runner.recorder.catchUp();
    const ready = new Set(readyPodsOf(timeline, subject).map(({ uid }) => uid));
    left = left.filter(({ metadata }) => refusal !== "" && ready.has(metadata.uid));
    if (left.length === countBefore) {
      const advice = blockingBudgetAdvice(workload);
      if (advice.length > 0) return { assertion: { expected, observed: refusal, holds: false, advice } };
      refusals += 1;
      if (refusals < MAX_REFUSALS) continue;
      const diagnosis = await diagnoseWorkload(runner, workload);
      return {
        assertion: await failedAssertion(runner, workload, {
          expected,
          observed: refusal,
          diagnosis,
          fromMs,
        }),
      };
    }
    const assertion = await settle(runner, workload, { sinceMs: fromMs });
    if (!assertion) continue;
    const causes = assertion.diagnosis?.findings.filter(isStuck).map(({ cause }) => cause) ?? [];
    const hasPatch = assertion.advice?.some(({ patches }) => patches);
    if (left.length > 0 || !causes.includes("no-fitting-node") || hasPatch) return { assertion };
    // On a cluster this small, the pod's volume or anti-affinity needs that node. Whether enough pods were left is
    // judged separately.
    await runner.sleepUntil(runner.nowMs + routingLagMs(timeline));
    return {
      notes: ["No other node fits the pod that was evicted, so it stays Pending until its node is back."],
    };
  }
  return {};
}
