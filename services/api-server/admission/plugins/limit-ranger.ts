// Upstream: plugin/pkg/admission/limitranger/admission.go.
import { podAmounts, type Amounts } from "#kube/pod-resources";
import { allContainers } from "#kube/pods";
import { toMillis } from "#kube/quantity";
import { limitRanges, persistentVolumeClaims, pods } from "#kube/resources";
import type {
  Container,
  KubeObject,
  LimitRangeItem,
  Mutable,
  PersistentVolumeClaim,
  Pod,
  ResourceList,
  ResourceRequirements,
} from "#kube/types";
import { requestedSize } from "#kube/volumes";
import { joinProblems } from "../../errors/api-errors.ts";
import type { WriteContext } from "../../kinds/kind-rules.ts";
import { firstStated, formatAmount } from "../../kinds/quantities.ts";
import { isWriteOf, refusal, type AdmissionPlugin, type ObjectAttributes } from "../plugin.ts";

const limitsFor = ({ metadata }: KubeObject, context: WriteContext): LimitRangeItem[] =>
  context.list(limitRanges, metadata.namespace).flatMap(({ spec }) => spec.limits ?? []);

/** Fills in the missing requests or limits of a container, and returns a description of what it filled. */
function fill(
  container: Mutable<Container>,
  side: "requests" | "limits",
  defaults: ResourceList = {},
): string {
  const resources = (container.resources ??= {});
  const added = Object.keys(defaults).filter((name) => resources[side]?.[name] === undefined);
  if (added.length === 0) return "";
  resources[side] = firstStated(resources[side], defaults);
  return `${added.sort().join(", ")} ${side.slice(0, -1)}`;
}

function applyDefaults(pod: Mutable<Pod>, context: WriteContext): void {
  const { containers, initContainers = [] } = pod.spec;
  const notes: string[] = [];
  for (const item of limitsFor(pod, context).filter(({ type }) => type === "Container")) {
    for (const container of [...containers, ...initContainers]) {
      const whose = `${initContainers.includes(container) ? "init " : ""}container ${container.name}`;
      const filled = [
        fill(container, "requests", item.defaultRequest),
        fill(container, "limits", item.default),
      ];
      notes.push(...filled.filter(Boolean).map((what) => `${what} for ${whose}`));
    }
  }
  if (notes.length === 0) return;
  (pod.metadata.annotations ??= {})["kubernetes.io/limit-ranger"] =
    `LimitRanger plugin set: ${notes.join("; ")}`;
}

function* violations(
  item: LimitRangeItem,
  { requests = {}, limits = {} }: ResourceRequirements,
): Iterable<string> {
  for (const [name, min] of Object.entries(item.min ?? {})) {
    const rule = `minimum ${name} usage per ${item.type} is ${min}`;
    const request = requests[name];
    const limit = limits[name];
    if (request === undefined) yield `${rule}.  No request is specified`;
    else if (toMillis(request) < toMillis(min)) yield `${rule}, but request is ${request}`;
    else if (limit !== undefined && toMillis(limit) < toMillis(min)) yield `${rule}, but limit is ${limit}`;
  }
  for (const [name, max] of Object.entries(item.max ?? {})) {
    const rule = `maximum ${name} usage per ${item.type} is ${max}`;
    const request = requests[name];
    const limit = limits[name];
    if (item.type === "PersistentVolumeClaim") {
      if (request === undefined) yield `${rule}.  No request is specified`;
      else if (toMillis(request) > toMillis(max)) yield `${rule}, but request is ${request}`;
    } else if (limit === undefined) yield `${rule}.  No limit is specified`;
    else if (toMillis(limit) > toMillis(max)) yield `${rule}, but limit is ${limit}`;
    else if (toMillis(request) > toMillis(max)) yield `${rule}, but request is ${request}`;
  }
  for (const [name, ratio] of Object.entries(item.maxLimitRequestRatio ?? {})) {
    const rule = `${name} max limit to request ratio per ${item.type} is ${ratio}`;
    const request = toMillis(requests[name]);
    const limit = toMillis(limits[name]);
    if (request === 0) yield `${rule}, but no request is specified or request is 0`;
    else if (limit === 0) yield `${rule}, but no limit is specified or limit is 0`;
    else if ((limit * 1000) / request > toMillis(ratio)) {
      yield `${rule}, but provided ratio is ${(limit / request).toFixed(6)}`;
    }
  }
}

const asList = (amounts: Amounts): ResourceList =>
  Object.fromEntries(Object.entries(amounts).map(([name, amount]) => [name, formatAmount(name, amount)]));

/** Returns the requirements of a pod that a limit of this type constrains. */
function constrainedBy({ type }: LimitRangeItem, pod: Pod): ResourceRequirements[] {
  if (type === "Container") return allContainers(pod.spec).map(({ resources = {} }) => resources);
  if (type !== "Pod") return [];
  const spec = { ...pod.spec, overhead: undefined };
  return [{ requests: asList(podAmounts(spec, "requests")), limits: asList(podAmounts(spec, "limits")) }];
}

const podViolations = ({ object: pod, context }: ObjectAttributes<Pod>): string[] =>
  limitsFor(pod, context).flatMap((item) =>
    constrainedBy(item, pod).flatMap((requirements) => [...violations(item, requirements)]),
  );

function claimViolations({
  object: claim,
  oldObject,
  context,
}: ObjectAttributes<PersistentVolumeClaim>): string[] {
  if (oldObject && requestedSize(claim) === requestedSize(oldObject)) return [];
  const requests = claim.spec.resources?.requests;
  return limitsFor(claim, context)
    .filter(({ type }) => type === "PersistentVolumeClaim")
    .flatMap((item) => [...violations(item, { requests })]);
}

/** Gives a new pod's containers the defaults of the namespace's LimitRanges, and holds pods and claims to their bounds. */
export const limitRanger: AdmissionPlugin<ObjectAttributes> = {
  name: "LimitRanger",
  handles: (attributes) =>
    isWriteOf(attributes, pods, "CREATE") ||
    (attributes.resource.id === pods.id && attributes.subresource === "resize") ||
    isWriteOf(attributes, persistentVolumeClaims, "CREATE", "UPDATE"),
  mutate(attributes) {
    if (isWriteOf(attributes, pods, "CREATE"))
      applyDefaults(attributes.object as Mutable<Pod>, attributes.context);
  },
  validate(attributes) {
    const found =
      attributes.resource.id === pods.id
        ? podViolations(attributes as ObjectAttributes<Pod>)
        : claimViolations(attributes as ObjectAttributes<PersistentVolumeClaim>);
    if (found.length > 0) throw refusal(attributes, joinProblems(found));
  },
};
