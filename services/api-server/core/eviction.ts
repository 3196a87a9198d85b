import type { Clock } from "#base/clock";
import { withCondition } from "#kube/conditions";
import { budgetForEviction, staleBudgetError, decrementBudget } from "#kube/disruption-budget";
import { isJsonObject } from "#kube/json";
import { isTerminating, keyFor, keyOf } from "#kube/meta";
import { podDisruptionBudgets, pods } from "#kube/resources";
import type { Eviction, Pod, PodDisruptionBudget } from "#kube/types";
import { structOfKind } from "../codec/struct.ts";
import type { WatchCache } from "../storage/watch-cache.ts";
import type { WriteTarget, ObjectWriter } from "../storage/writer.ts";
import { changeTo, checkDeleteOptions, markDeleted } from "./deletion.ts";
import { badRequest, notFound } from "../errors/api-errors.ts";
import { readInput } from "./input.ts";
import type { WriteRequest } from "./request.ts";

const EVICTION = { apiVersion: "policy/v1", kind: "Eviction", struct: structOfKind("policy/v1", "Eviction") };

function readEviction(request: WriteRequest): Eviction {
  const { body } = request;
  // The subresource outlived this version of its group, and older clients still send it.
  const isBeta = isJsonObject(body) && body.apiVersion === "policy/v1beta1";
  const document = isBeta ? { ...body, apiVersion: EVICTION.apiVersion } : body;
  const eviction = readInput({ ...request, name: "" }, EVICTION, document);
  if (eviction.metadata.name === request.name) return eviction;
  throw badRequest("name in URL does not match name in Eviction object");
}

function asTarget(pod: Pod, timestamp: string): Pod {
  const condition = {
    type: "DisruptionTarget",
    status: "True",
    reason: "EvictionByEvictionAPI",
    message: "Eviction API: evicting",
  };
  const conditions = withCondition(pod.status.conditions, condition, timestamp);
  return { ...pod, status: { ...pod.status, conditions } };
}

/** Deletes a pod if its disruption budget allows that. The budget pays first, so no two evictions spend the same. */
export class Evictions {
  constructor(
    private readonly writer: ObjectWriter,
    private readonly cache: WatchCache,
    private readonly clock: Clock,
  ) {}

  /** Gives the revision of the pod's change. */
  async evict(request: WriteRequest): Promise<number> {
    const { resource, namespace, name, fence } = request;
    const { deleteOptions = {} } = readEviction(request);
    checkDeleteOptions(deleteOptions);
    const dryRun = request.dryRun || deleteOptions.dryRun !== undefined;
    const target = { resourceId: pods.id, key: keyFor(request), fence, dryRun };

    for (let paidUid: string | undefined; ;) {
      let owing: PodDisruptionBudget | undefined;
      const { entry } = await this.writer.write(target, (current) => {
        if (!current) throw notFound(pods, name);
        const [pod, now] = [current.object as Pod, this.clock.now()];
        // Before the budget pays, so that a failed precondition costs it nothing.
        const marked = markDeleted(resource, pod, deleteOptions, now) as Pod;
        const budgets = this.cache.collection(podDisruptionBudgets.id).objectsIn({ namespace });
        owing =
          pod.metadata.uid === paidUid ? undefined : budgetForEviction(pod, budgets as PodDisruptionBudget[]);
        if (owing) return { type: "keep", entry: current };
        return changeTo(isTerminating(pod) ? marked : asTarget(marked, now.timestamp), current);
      });
      if (!owing) return entry.revision;
      await this.charge(owing, name, target);
      paidUid = entry.object.metadata.uid;
    }
  }

  private async charge(budget: PodDisruptionBudget, podName: string, eviction: WriteTarget): Promise<void> {
    const target = { ...eviction, resourceId: podDisruptionBudgets.id, key: keyOf(budget) };
    await this.writer.write(target, (current) => {
      if (!current) throw staleBudgetError(budget.metadata.name);
      const { timestamp } = this.clock.now();
      return {
        type: "put",
        object: decrementBudget(current.object as PodDisruptionBudget, podName, timestamp),
      };
    });
  }
}
