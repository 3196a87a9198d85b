// What a cloud's termination handler does with the notice that a spot node will be reclaimed: it taints the node, and
// drains it through the eviction API for as long as the node lasts.
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { formatTimestamp, realMs, realSeconds } from "#base/time";
import type { ApiClient } from "#component/api-client";
import { warning, type EventRecorder } from "#component/event-recorder";
import { isNotFound } from "#kube/api-error";
import { hasTaint } from "#kube/nodes";
import { nodes } from "#kube/resources";
import type { Node, Pod } from "#kube/types";
import { SPOT_RECLAIM_TAINT } from "#protocol/settings/kubelet";
import { drain, podsToDrain } from "#scheduling/drain";

/** As `kubectl drain` waits after a disruption budget has refused an eviction. */
const EVICTION_RETRY_PERIOD = realSeconds(5);
const TAINT_RETRY_PERIOD = realMs(200);

export interface TerminationHandlerDeps extends ComponentDeps {
  readonly api: ApiClient;
  readonly events: Pick<EventRecorder, "record">;
  readonly node: () => Node;
}

/** Adds or removes the taint of a node that is being reclaimed. Retries for as long as the Node exists. */
export async function setReclaimTaint(
  isOn: boolean,
  { api, clock, log, node }: TerminationHandlerDeps,
): Promise<void> {
  while (hasTaint(node(), SPOT_RECLAIM_TAINT) !== isOn) {
    const { metadata, spec } = node();
    const others = spec.taints?.filter(({ key }) => key !== SPOT_RECLAIM_TAINT) ?? [];
    const taints = isOn ? [...others, { key: SPOT_RECLAIM_TAINT, effect: "NoSchedule" }] : others;
    try {
      await api.patch(nodes, metadata, {
        metadata: { resourceVersion: metadata.resourceVersion },
        spec: { taints },
      });
      return;
    } catch (error) {
      if (isNotFound(error)) return;
      log.debug({ reason: messageOf(error) }, "could not change the node's taints");
      await clock.sleep(TAINT_RETRY_PERIOD);
    }
  }
}

/** Announces the reclaim, taints the node, and then evicts those of `podsToEvict` that a drain would. */
export async function handleReclaimNotice(
  noticeMs: number,
  podsToEvict: () => readonly Pod[],
  deps: TerminationHandlerDeps,
): Promise<void> {
  const { api, clock, events, log, node } = deps;
  const at = formatTimestamp(clock.now().epochMs + noticeMs);
  events.record(node(), warning("SpotReclaim", `The node will be reclaimed at ${at}`));
  await setReclaimTaint(true, deps);
  const limit = realMs(noticeMs);
  const problems = await drain(podsToDrain(node().metadata.name, podsToEvict()), api, clock, {
    retryPeriod: EVICTION_RETRY_PERIOD,
    evictionLimit: limit,
    terminationLimit: limit,
    onRefusal: (pod, reason) =>
      events.record(
        pod,
        warning("SpotReclaim", `Could not be evicted from a node that will be reclaimed: ${reason}`),
      ),
  });
  for (const reason of problems) log.info({ reason }, "could not drain the node");
}
