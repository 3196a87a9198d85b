// `pods/eviction`. Upstream: pkg/registry/core/pod/storage/eviction.go.
import { withCondition } from "#kube/conditions";
import { budgetForEviction, staleBudgetError, decrementBudget } from "#kube/disruption-budget";
import { isJsonObject } from "#kube/json";
import { isTerminating, keyFor, keyOf } from "#kube/meta";
import { podDisruptionBudgets, pods } from "#kube/resources";
import type { Eviction, Pod, PodDisruptionBudget } from "#kube/types";
import { structOfKind } from "../codec/struct.ts";
import { badRequest, notFound } from "../errors/api-errors.ts";
import type { Entry } from "../storage/entry.ts";
import type { Decision, WriteTarget, Written } from "../storage/writer.ts";
import { decisionFor, checkDeleteOptions, markDeleted } from "./deletion.ts";
import { ExternalAction } from "./external-request.ts";
import { readInput, type Editable } from "./input.ts";
import { admissionAttributesOf } from "./mutate-and-validate.ts";
import type { WriteRequest } from "./request.ts";
import { AttemptContext, type WriteDeps } from "./write-context.ts";

const EVICTION = { apiVersion: "policy/v1", kind: "Eviction", struct: structOfKind("policy/v1", "Eviction") };

function readEviction(request: WriteRequest): Editable & Pick<Eviction, "deleteOptions"> {
  const { body } = request;
  // The subresource outlived this version of its group, and older clients still send it.
  const isBeta = isJsonObject(body) && body.apiVersion === "policy/v1beta1";
  const document = isBeta ? { ...body, apiVersion: EVICTION.apiVersion } : body;
  const eviction = readInput({ ...request, name: "" }, EVICTION, document);
  if (eviction.metadata.name === request.name) return eviction;
  throw badRequest("name in URL does not match name in Eviction object");
}

function withDisruptionTarget(pod: Pod, timestamp: string): Pod {
  const condition = {
    type: "DisruptionTarget",
    status: "True",
    reason: "EvictionByEvictionAPI",
    message: "Eviction API: evicting",
  };
  const conditions = withCondition(pod.status.conditions, condition, timestamp);
  return { ...pod, status: { ...pod.status, conditions } };
}

/** Ends a decision to evict a pod whose disruption budget has not been decremented for it yet. */
class BudgetNotDecremented extends Error {
  constructor(
    readonly budget: PodDisruptionBudget,
    readonly podUid: string,
  ) {
    super(`the disruption budget ${budget.metadata.name} must be decremented first`);
  }
}

async function commitDecrement(
  budget: PodDisruptionBudget,
  podName: string,
  podTarget: WriteTarget,
  { writer, clock }: WriteDeps,
): Promise<void> {
  const target = { ...podTarget, resourceId: podDisruptionBudgets.id, key: keyOf(budget) };
  await writer.write(target, ({ current }) => {
    if (!current) throw staleBudgetError(budget.metadata.name);
    const { timestamp } = clock.now();
    return {
      type: "put",
      object: decrementBudget(current.object as PodDisruptionBudget, podName, timestamp),
    };
  });
}

/**
 * Deletes a pod if its disruption budget allows that, and returns the revision of the pod's change.
 * The budget is decremented first, in a write of its own, so that two evictions cannot use the same allowance.
 */
export async function evictPod(request: WriteRequest, deps: WriteDeps): Promise<number> {
  const { resource, namespace, name, fence } = request;
  const eviction = readEviction(request);
  const external = new ExternalAction(request, EVICTION, eviction);
  const write = { request, object: eviction, old: undefined, context: new AttemptContext(deps, request) };
  await deps.admission.admit(admissionAttributesOf(write, name, external));
  const { deleteOptions = {} } = eviction;
  checkDeleteOptions(deleteOptions);
  const dryRun = request.dryRun || deleteOptions.dryRun !== undefined;
  const target = { resourceId: pods.id, key: keyFor(request), fence, dryRun };

  function decideDeletion(current: Entry, decrementedForUid: string | undefined): Decision {
    const pod = current.object as Pod;
    const now = deps.clock.now();
    // Preconditions are checked here, so that a failed one costs the budget nothing.
    const marked = markDeleted(resource, pod, deleteOptions, now) as Pod;
    if (pod.metadata.uid !== decrementedForUid) {
      const budgets = deps.cache.collection(podDisruptionBudgets.id).objectsIn({ namespace });
      const budget = budgetForEviction(pod, budgets as PodDisruptionBudget[]);
      if (budget) throw new BudgetNotDecremented(budget, pod.metadata.uid);
    }
    const evicted = isTerminating(pod) ? marked : withDisruptionTarget(marked, now.timestamp);
    return decisionFor(resource.rules, evicted, current);
  }

  const tryToDelete = (decrementedForUid: string | undefined): Promise<Written> =>
    deps.writer.write(target, ({ current }) => {
      if (!current) throw notFound(pods, name);
      return decideDeletion(current, decrementedForUid);
    });

  let decrementedForUid: string | undefined;
  for (;;) {
    try {
      return (await tryToDelete(decrementedForUid)).entry.revision;
    } catch (error) {
      if (!(error instanceof BudgetNotDecremented)) throw error;
      await commitDecrement(error.budget, name, target, deps);
      decrementedForUid = error.podUid;
    }
  }
}
