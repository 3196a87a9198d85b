// What Kubernetes' default admission plugins do to a new pod, in their order.
import type { Random } from "#base/random";
import { qosClass } from "#kube/pod-resources";
import { allContainers, podAffinityTerms } from "#kube/pods";
import { pods, priorityClasses, serviceAccounts } from "#kube/resources";
import { NOT_READY_TAINT, UNREACHABLE_TAINT } from "#kube/taints";
import type { Container, Mutable, Pod, PodAffinityTerm, PodSpec, PriorityClass, Volume } from "#kube/types";
import {
  CLUSTER_CRITICAL_PRIORITY,
  NODE_CRITICAL_PRIORITY,
  ROOT_CA_NAME,
  TOKEN_PATH,
} from "#kube/well-known";
import { applyRecommendation } from "../autoscaling/vertical.ts";
import { generateName } from "../generate-name.ts";
import type { WriteContext } from "../kind-rules.ts";
import { applyLimitRangeDefaults } from "../../admission/plugins/limit-ranger.ts";
import { asSent, refusal } from "../refusal.ts";
import { DEFAULT_FILE_MODE } from "./defaults.ts";

const TOKEN_VOLUME_PREFIX = "kube-api-access-";
const DEFAULT_TOLERATION_SECONDS = 300;

export const SYSTEM_PRIORITIES: ReadonlyMap<string, number> = new Map([
  ["system-cluster-critical", CLUSTER_CRITICAL_PRIORITY],
  ["system-node-critical", NODE_CRITICAL_PRIORITY],
]);

function tokenVolume(random: Random): Mutable<Volume> {
  const namespace = { path: "namespace", fieldRef: { apiVersion: "v1", fieldPath: "metadata.namespace" } };
  const sources = [
    { serviceAccountToken: { expirationSeconds: 3607, path: "token" } },
    { configMap: { name: ROOT_CA_NAME, items: [{ key: "ca.crt", path: "ca.crt" }] } },
    { downwardAPI: { items: [namespace] } },
  ];
  return {
    name: generateName(TOKEN_VOLUME_PREFIX, random),
    projected: { defaultMode: DEFAULT_FILE_MODE, sources },
  };
}

function mountToken(spec: Mutable<PodSpec>, random: Random): void {
  const lacking = (allContainers(spec) as Mutable<Container>[]).filter(
    ({ volumeMounts }) => !volumeMounts?.some(({ mountPath }) => mountPath === TOKEN_PATH),
  );
  if (lacking.length === 0) return;
  let volume = spec.volumes?.find(({ name }) => name?.startsWith(TOKEN_VOLUME_PREFIX));
  if (!volume) (spec.volumes ??= []).push((volume = tokenVolume(random)));
  for (const container of lacking) {
    (container.volumeMounts ??= []).push({ name: volume.name, readOnly: true, mountPath: TOKEN_PATH });
  }
}

function admitServiceAccount(pod: Mutable<Pod>, context: WriteContext): void {
  const { spec, metadata } = pod;
  const name = (spec.serviceAccount = spec.serviceAccountName ||= "default");
  const account = context.get(serviceAccounts, metadata.namespace, name);
  // A controller makes `default`, and a pod may well arrive first.
  if (!account && name !== "default") {
    const lookup = `error looking up service account ${metadata.namespace}/${name}`;
    throw refusal(pods, asSent(pod, context), `${lookup}: serviceaccount "${name}" not found`);
  }
  if (spec.automountServiceAccountToken ?? account?.automountServiceAccountToken ?? true)
    mountToken(spec, context.random);
  if (account?.imagePullSecrets && !spec.imagePullSecrets?.length) {
    spec.imagePullSecrets = account.imagePullSecrets.map((secret) => ({ ...secret }));
  }
}

function priorityClassOf(pod: Pod, context: WriteContext): Partial<PriorityClass> | undefined {
  const name = pod.spec.priorityClassName;
  if (!name) {
    const defaults = context.list(priorityClasses).filter(({ globalDefault }) => globalDefault);
    return defaults.sort((a, b) => a.value - b.value)[0];
  }
  const value = SYSTEM_PRIORITIES.get(name);
  const found = value === undefined ? context.get(priorityClasses, undefined, name) : { value };
  if (!found) throw refusal(pods, asSent(pod, context), `no PriorityClass with name ${name} was found`);
  return found;
}

function admitPriority(pod: Mutable<Pod>, context: WriteContext): void {
  const { spec } = pod;
  const {
    metadata,
    value = 0,
    preemptionPolicy = "PreemptLowerPriority",
  } = priorityClassOf(pod, context) ?? {};
  const refuse = (what: string, computed: string | number): Error =>
    refusal(
      pods,
      asSent(pod, context),
      `the ${what} must not be provided in pod spec; priority admission controller computed ${computed} from the given PriorityClass name`,
    );
  if ((spec.priority ?? value) !== value) throw refuse(`integer value of priority (${spec.priority})`, value);
  if ((spec.preemptionPolicy ?? preemptionPolicy) !== preemptionPolicy) {
    throw refuse(`string value of PreemptionPolicy (${spec.preemptionPolicy})`, preemptionPolicy);
  }
  if (metadata) spec.priorityClassName = metadata.name;
  spec.priority = value;
  spec.preemptionPolicy = preemptionPolicy;
}

function addDefaultTolerations(spec: Mutable<PodSpec>): void {
  const tolerations = (spec.tolerations ??= []);
  for (const key of [NOT_READY_TAINT, UNREACHABLE_TAINT]) {
    if (tolerations.some((t) => (t.key || key) === key && (t.effect || "NoExecute") === "NoExecute"))
      continue;
    tolerations.push({
      key,
      operator: "Exists",
      effect: "NoExecute",
      tolerationSeconds: DEFAULT_TOLERATION_SECONDS,
    });
  }
}

/** `matchLabelKeys` are shorthand: the pod's own values for them join the selector beside them. */
function expandLabelKeys({ spec, metadata: { labels = {} } }: Mutable<Pod>): void {
  const terms = [
    ...podAffinityTerms(spec),
    ...(spec.topologySpreadConstraints ?? []),
  ] as Mutable<PodAffinityTerm>[];
  for (const { labelSelector, matchLabelKeys = [], mismatchLabelKeys = [] } of terms) {
    for (const [operator, keys] of Object.entries({ In: matchLabelKeys, NotIn: mismatchLabelKeys })) {
      for (const key of keys) {
        if (!labelSelector || !Object.hasOwn(labels, key)) continue;
        (labelSelector.matchExpressions ??= []).push({ key, operator, values: [labels[key] ?? ""] });
      }
    }
  }
}

export function admitNewPod(pod: Mutable<Pod>, context: WriteContext): void {
  applyLimitRangeDefaults(pod, context);
  admitServiceAccount(pod, context);
  admitPriority(pod, context);
  addDefaultTolerations(pod.spec);
  expandLabelKeys(pod);
  applyRecommendation(pod, context);
  pod.status = { phase: "Pending", qosClass: qosClass(pod.spec) };
  if (!pod.spec.schedulingGates?.length) return;
  pod.status.conditions = [
    {
      type: "PodScheduled",
      status: "False",
      reason: "SchedulingGated",
      message: "Scheduling is blocked due to non-empty scheduling gates",
      lastTransitionTime: context.now.timestamp,
    },
  ];
}

/** An update that leaves out what admission added, as `kubectl replace` does, keeps it. */
export function admitPodUpdate({ spec }: Mutable<Pod>, old: Pod): void {
  if (old.spec.priority !== undefined) spec.priority ??= old.spec.priority;
  if (old.spec.preemptionPolicy) spec.preemptionPolicy ??= old.spec.preemptionPolicy;
  addDefaultTolerations(spec);
}
