// Explains why an object is not in its desired state, from a snapshot of the cluster. `kubedrill why` prints this.
import { UserError } from "#base/errors";
import { scales } from "#kube/keda/objects";
import { isWellFormed } from "#kube/keda/shape";
import { controllerOf, type ObjectName } from "#kube/meta";
import { isPodActive } from "#kube/pods";
import type { KubeObject, Pod } from "#kube/types";
import { diagnoseAutoscaler, isWarmingUp } from "./autoscalers.ts";
import { budgetFindings, diagnoseBudget } from "./budgets.ts";
import { diagnoseClaim } from "./claims.ts";
import { componentFindings, GROUPS } from "./components.ts";
import { assessConnection } from "./connections.ts";
import { diagnoseDeployment, diagnoseReplicaSet, podsOfDeployment } from "./deployments.ts";
import { deschedulingFindings } from "./descheduling.ts";
import { diagnoseGateway, diagnoseHttpRoute, diagnoseIngress } from "./entries.ts";
import { asWarning, isBlocking, isStuck, mergeAlike, pathStepOf, stuck, withPathPrefix } from "./finding.ts";
import type { Assessment, Diagnosis, Finding } from "./finding.ts";
import { diagnoseCronJob, diagnoseJob } from "./jobs.ts";
import { diagnoseScaledJob, diagnoseScaledObject, scaledObjectOwning } from "./keda.ts";
import { diagnoseNetworkPolicy, outboundFindings } from "./network-policies.ts";
import type { NetworkView } from "./network-view.ts";
import { diagnoseNode } from "./nodes.ts";
import { diagnosePod, finalizerFindings } from "./pods.ts";
import { diagnoseService, missedServiceFindings } from "./services.ts";
import { diagnoseDaemonSet, diagnoseStatefulSet } from "./sets.ts";
import { SOURCES, type ObjectOf, type Snapshot, type Source } from "./snapshot.ts";
import { SnapshotView } from "./snapshot-view.ts";
import { trafficFaultFindings } from "./traffic-faults.ts";
import { blockingWebhookFindings } from "./webhooks.ts";

export interface Subject extends ObjectName {
  /** The kind as a manifest writes it, such as `Deployment`. */
  readonly kind: string;
}

type DiagnosedSource = Exclude<Source, "events">;

/** The components that every object depends on. */
const SHARED_GROUPS = ["api-server", "etcd-store", "nats"] as const;

/** Adds the findings on a workload's autoscalers and budgets to its own. */
function withAutoscalersAndBudgets(
  view: SnapshotView,
  kind: string,
  owner: KubeObject,
  pods: readonly Pod[],
  own: Assessment,
): Assessment {
  const { name } = owner.metadata;
  const findingsOn = (step: string, autoscaler: KubeObject, { findings }: Assessment): Finding[] =>
    withPathPrefix(
      pathStepOf(step, autoscaler),
      findings.filter((finding) => !isWarmingUp(view, autoscaler, finding)),
    );
  const ofHpas = view
    .inNamespaceOf("autoscalers", owner)
    .filter(({ spec: { scaleTargetRef: target } }) => target.kind === kind && target.name === name)
    .filter((hpa) => !scaledObjectOwning(view, hpa))
    .flatMap((hpa) => findingsOn("horizontalpodautoscaler", hpa, diagnoseAutoscaler(view, hpa)));
  const ofKeda = view
    .inNamespaceOf("scaledObjects", owner)
    .filter((each) => isWellFormed(each) && scales(each, kind, name))
    .flatMap((each) => findingsOn("scaledobject", each, diagnoseScaledObject(view, each)));
  // An autoscaler that is only waiting does not block the workload.
  const autoscalers = [...ofHpas, ...ofKeda].map((finding) =>
    isStuck(finding) ? finding : asWarning(finding),
  );
  return { ...own, findings: [...own.findings, ...autoscalers, ...budgetFindings(view, pods)] };
}

/** A snapshot that holds such an object has a network part, unless the object was made as the snapshot was taken. */
const onNetwork =
  <T>(assess: (view: SnapshotView, network: NetworkView, object: T) => Assessment) =>
  (view: SnapshotView, object: T): Assessment =>
    view.network ? assess(view, view.network, object) : { standing: "it is new", findings: [] };

/** One of the pods of a workload, or the pod itself. Its fellows look the same to a NetworkPolicy. */
function somePodOf(view: SnapshotView, source: DiagnosedSource, object: KubeObject): Pod | undefined {
  if (source === "pods") return [object as Pod].find(isPodActive);
  const owners = source === "deployments" ? view.ownedBy("replicaSets", object) : [object];
  return source === "nodes"
    ? undefined
    : owners.flatMap((owner) => view.ownedBy("pods", owner)).find(isPodActive);
}

function replicasOf(view: SnapshotView, source: DiagnosedSource, object: KubeObject): readonly Pod[] {
  if (source === "statefulSets") return view.ownedBy("pods", object);
  return source === "deployments" ? podsOfDeployment(view, object as ObjectOf<"deployments">) : [];
}

function policyFindings(view: SnapshotView, source: DiagnosedSource, object: KubeObject): Finding[] {
  const pod = view.network && somePodOf(view, source, object);
  return pod ? outboundFindings(view.network, pod) : [];
}

const ASSESSORS: {
  readonly [S in DiagnosedSource]: (view: SnapshotView, object: ObjectOf<S>) => Assessment;
} = {
  deployments: (view, owner) =>
    withAutoscalersAndBudgets(
      view,
      "Deployment",
      owner,
      podsOfDeployment(view, owner),
      diagnoseDeployment(view, owner),
    ),
  statefulSets: (view, owner) =>
    withAutoscalersAndBudgets(
      view,
      "StatefulSet",
      owner,
      view.ownedBy("pods", owner),
      diagnoseStatefulSet(view, owner),
    ),
  replicaSets: (view, owner) =>
    withAutoscalersAndBudgets(
      view,
      "ReplicaSet",
      owner,
      view.ownedBy("pods", owner),
      diagnoseReplicaSet(view, owner),
    ),
  daemonSets: diagnoseDaemonSet,
  jobs: diagnoseJob,
  cronJobs: diagnoseCronJob,
  pods: (view, pod) => withAutoscalersAndBudgets(view, "Pod", pod, [pod], diagnosePod(view, pod)),
  services: diagnoseService,
  ingresses: onNetwork(diagnoseIngress),
  gateways: onNetwork(diagnoseGateway),
  httpRoutes: onNetwork(diagnoseHttpRoute),
  networkPolicies: onNetwork((_, network, policy) => diagnoseNetworkPolicy(network, policy)),
  autoscalers: (view, hpa) => {
    const own = diagnoseAutoscaler(view, hpa);
    const owner = scaledObjectOwning(view, hpa);
    if (!owner) return own;
    const { findings } = diagnoseScaledObject(view, owner);
    return { ...own, findings: withPathPrefix(pathStepOf("scaledobject", owner), findings) };
  },
  scaledObjects: diagnoseScaledObject,
  scaledJobs: diagnoseScaledJob,
  budgets: diagnoseBudget,
  claims: diagnoseClaim,
  nodes: diagnoseNode,
};

const DIAGNOSED_SOURCES = Object.keys(ASSESSORS) as readonly DiagnosedSource[];
export const DIAGNOSED_KINDS: readonly string[] = DIAGNOSED_SOURCES.map((source) => SOURCES[source].kind);

const nameOf = ({ kind, namespace, name }: Subject): Pick<Diagnosis, "subject" | "namespace"> => ({
  subject: `${kind.toLowerCase()}/${name}`,
  namespace,
});

function stateOf(findings: readonly Finding[]): Diagnosis["state"] {
  if (findings.some(isStuck)) return "stuck";
  return findings.some(isBlocking) ? "waiting" : "fine";
}

function diagnoseObject<S extends DiagnosedSource>(
  view: SnapshotView,
  source: S,
  object: ObjectOf<S>,
): Diagnosis {
  const { metadata } = object as KubeObject;
  const assessment = ASSESSORS[source](view, object);
  const isBlocked = assessment.findings.some(isBlocking);
  const findings = mergeAlike([
    // Reads are still served from the API server's cache, so objects can look healthy while nothing can change.
    ...SHARED_GROUPS.flatMap((group) => componentFindings(view, group)).map((finding) =>
      isBlocked ? finding : asWarning(finding),
    ),
    ...(source === "pods" ? [] : finalizerFindings(view, { metadata })),
    ...policyFindings(view, source, object),
    ...blockingWebhookFindings(view, metadata.namespace, assessment.findings),
    ...assessment.findings,
    ...missedServiceFindings(view, source, object),
    ...deschedulingFindings(view, SOURCES[source].kind, object, replicasOf(view, source, object)),
    ...trafficFaultFindings(view, SOURCES[source].kind, object),
  ]);

  return {
    ...nameOf({ ...metadata, kind: SOURCES[source].kind }),
    state: stateOf(findings),
    standing: assessment.standing,
    findings,
  };
}

/** The findings on the cluster's own components. */
const diagnoseComponents = (snapshot: Snapshot): Finding[] =>
  mergeAlike(GROUPS.flatMap((group) => componentFindings(new SnapshotView(snapshot), group)));

function unreadableDiagnosis(snapshot: Snapshot, subject: Subject, reason: string): Diagnosis {
  const findings = diagnoseComponents(snapshot);
  const isExplained = findings.some(({ path }) => /\/(api-server|etcd-store)$/.test(path[0] ?? ""));
  const noAnswer = stuck(
    "api-unreadable",
    "The API server does not answer",
    [reason],
    ["Read `kubedrill logs api-server`."],
  );
  return {
    ...nameOf(subject),
    state: "unknown",
    standing: reason,
    // No leader can renew its Lease, which is an effect and not a cause.
    findings: [...(isExplained ? [] : [noAnswer]), ...findings.filter(({ cause }) => cause !== "no-leader")],
  };
}

/** Diagnoses one object. Undefined if it does not exist, or is not of one of the `DIAGNOSED_KINDS`. */
export function diagnose(snapshot: Snapshot, subject: Subject): Diagnosis | undefined {
  if (snapshot.unreadable !== undefined) return unreadableDiagnosis(snapshot, subject, snapshot.unreadable);
  const view = new SnapshotView(snapshot);
  const source = DIAGNOSED_SOURCES.find((each) => SOURCES[each].kind === subject.kind);
  const object = source && view.named(source, subject);
  return object && diagnoseObject(view, source, object);
}

/** Says whether NetworkPolicies let the pods of `client` reach a Service. The snapshot must hold both. */
export function diagnoseConnection(snapshot: Snapshot, server: Subject, client: Subject): Diagnosis {
  if (snapshot.unreadable !== undefined) return unreadableDiagnosis(snapshot, server, snapshot.unreadable);
  const view = new SnapshotView(snapshot);
  const service = view.named("services", server);
  const source = DIAGNOSED_SOURCES.find((each) => SOURCES[each].kind === client.kind);
  const owner = source && view.named(source, client);
  const pod = owner && somePodOf(view, source, owner);
  const { subject } = nameOf(client);
  if (!service) throw new UserError(`Service ${server.name} was not found in namespace ${server.namespace}`);
  if (!pod)
    throw new UserError(
      `${subject} ${owner ? "has no pod" : `was not found in namespace ${client.namespace}`}`,
    );
  const { standing, findings } = assessConnection(view.network, subject, pod, service);
  return { ...nameOf(server), state: stateOf(findings), standing, findings: mergeAlike(findings) };
}

/** Diagnoses every object that has no controller. */
export function diagnoseAll(snapshot: Snapshot): Diagnosis[] {
  const view = new SnapshotView(snapshot);
  return DIAGNOSED_SOURCES.flatMap((source) =>
    view
      .all(source)
      .flatMap((object) => (controllerOf(object) ? [] : [diagnoseObject(view, source, object)])),
  );
}
