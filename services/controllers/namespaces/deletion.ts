// Deletes the content of a terminating namespace, and then finalizes it.
// Upstream: namespaced_resources_deleter.go and status_condition_utils.go in pkg/controller/namespace/deletion.
import { groupBy } from "#base/collections";
import { realMs, realSeconds, type Moment } from "#base/time";
import { withCondition } from "#kube/conditions";
import { isTerminating } from "#kube/meta";
import { groupOf, namespaces, pods, servedResources } from "#kube/resources";
import type { Namespace, NamespaceCondition, NamespaceStatus } from "#kube/types";
import { NAMESPACE_FINALIZER } from "#kube/well-known";
import { inOrder, remove, setStatus, together, update } from "../shared/actions.ts";
import { startReconciler, synced, type ControllerContext, type ActionPlan } from "../shared/context.ts";
import { withVerbs, type ObjectGraph, type ResourceObject } from "../shared/object-graph.ts";

/** The delay before listing again after deletions. No informer watches Events, so their deletion triggers no pass. */
const RECHECK_DELAY = realMs(10);
/** Nor does any informer watch what an aggregated API holds, or whether it answers. */
const POLL_PERIOD = realSeconds(5);

export interface Observed {
  readonly namespace: Namespace;
  /** The metadata of every object in the namespace, listed from the server because a cache could lag. */
  readonly content: readonly ResourceObject[];
  /** The group versions of the aggregated APIs that do not say what they hold. */
  readonly undiscovered?: readonly string[];
}

function describeCounts(names: readonly string[], phrase: string): string {
  const counts = [...groupBy(names, (name) => name)].map(
    ([name, { length }]) => `${name} ${phrase} ${length} resource instances`,
  );
  return counts.sort().join(", ");
}

function statusOf(
  { namespace, content, undiscovered = [] }: Observed,
  now: Moment,
  failure?: string,
): NamespaceStatus {
  const kinds = describeCounts(
    content.map(({ resource: { id, apiVersion } }) => (groupOf(apiVersion) ? id : `${id}.`)),
    "has",
  );
  const finalizers = describeCounts(
    content.flatMap(({ object }) => object.metadata.finalizers ?? []),
    "in",
  );
  const noProblem = (reason: string, message: string): Omit<NamespaceCondition, "type"> => ({
    status: "False",
    reason,
    message,
  });
  const problem = (reason: string, message: string): Omit<NamespaceCondition, "type"> => ({
    status: "True",
    reason,
    message,
  });
  const stale = undiscovered
    .map((name) => `${name}: stale GroupVersion discovery: ${name}`)
    .sort()
    .join(", ");
  const wanted = {
    NamespaceDeletionDiscoveryFailure: stale
      ? problem(
          "DiscoveryFailed",
          `Discovery failed for some groups, ${undiscovered.length} failing: unable to retrieve the complete list of server APIs: ${stale}`,
        )
      : noProblem("ResourcesDiscovered", "All resources successfully discovered"),
    NamespaceDeletionGroupVersionParsingFailure: noProblem(
      "ParsedGroupVersions",
      "All legacy kube types successfully parsed",
    ),
    NamespaceDeletionContentFailure: failure
      ? problem("ContentDeletionFailed", `Failed to delete all resource types, 1 remaining: ${failure}`)
      : noProblem("ContentDeleted", "All content successfully deleted, may be waiting on finalization"),
    NamespaceContentRemaining: kinds
      ? problem("SomeResourcesRemain", `Some resources are remaining: ${kinds}`)
      : noProblem("ContentRemoved", "All content successfully removed"),
    NamespaceFinalizersRemaining: finalizers
      ? problem(
          "SomeFinalizersRemain",
          `Some content in the namespace has finalizers remaining: ${finalizers}`,
        )
      : noProblem("ContentHasNoFinalizers", "All content-preserving finalizers finished"),
  };
  const conditions = Object.entries(wanted).reduce(
    (all, [type, condition]) => withCondition(all, { type, ...condition }, now.timestamp),
    namespace.status.conditions,
  );
  return { phase: "Terminating", conditions };
}

export function planDeletion(
  { namespace, content: everything, undiscovered = [] }: Observed,
  now: Moment,
): ActionPlan {
  // Pods go first, so that none outlives the policies and configuration that it runs under.
  const remainingPods = everything.filter(({ resource }) => resource.id === pods.id);
  const observed = {
    namespace,
    undiscovered,
    content: remainingPods.length > 0 ? remainingPods : everything,
  };
  const deletions = observed.content
    .filter(({ object }) => !isTerminating(object))
    .map(({ resource, object }) => remove(resource, object, { propagationPolicy: "Background" }));
  if (deletions.length > 0) {
    const onRefused = (message: string): ActionPlan["actions"] =>
      setStatus(namespaces, namespace, statusOf(observed, now, message));
    return { actions: [{ ...inOrder(together(deletions)), onRefused }], wakeIn: RECHECK_DELAY };
  }

  // Finalizing takes a second pass that also finds nothing, by when any create under way has landed.
  const report = setStatus(namespaces, namespace, statusOf(observed, now));
  if (everything.length > 0 || undiscovered.length > 0) return { actions: report, wakeIn: POLL_PERIOD };
  if (report.length > 0) return { actions: report };
  const finalizers = namespace.spec.finalizers?.filter((finalizer) => finalizer !== NAMESPACE_FINALIZER);
  return { actions: [update(namespaces, { ...namespace, spec: { finalizers } }, "finalize")] };
}

export async function startNamespaceDeletion(context: ControllerContext, graph: ObjectGraph): Promise<void> {
  const { api, informers } = context;
  const [all] = await synced(informers.of(namespaces), graph);
  const emptying = (name: string): Namespace | undefined => {
    const namespace = all.get(name);
    return namespace && isTerminating(namespace) && namespace.spec.finalizers?.includes(NAMESPACE_FINALIZER)
      ? namespace
      : undefined;
  };
  async function contentOf(namespace: string): Promise<Omit<Observed, "namespace">> {
    const served = await api.list(servedResources);
    const resources = withVerbs(served, "list", "delete").filter(({ namespaced }) => namespaced);
    const lists = resources.map(async (resource) =>
      (await api.listMetadata(resource, { namespace })).map((object) => ({ resource, object })),
    );
    const undiscovered = served
      .filter(({ isUndiscovered }) => isUndiscovered)
      .map(({ apiVersion }) => apiVersion);
    return { content: (await Promise.all(lists)).flat(), undiscovered };
  }
  startReconciler<Observed>(context, {
    name: "namespace",
    kind: "Namespace",
    watch: (enqueue) =>
      graph.onChange(({ object: { kind, metadata }, storedAtMs }) => {
        const name = kind === namespaces.kind ? metadata.name : metadata.namespace;
        if (name && emptying(name)) enqueue(name, storedAtMs);
      }),
    async observe(name) {
      const namespace = emptying(name);
      return namespace && { namespace, ...(await contentOf(name)) };
    },
    plan: planDeletion,
  });
}
