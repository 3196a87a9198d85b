import { podAmounts, type Amounts } from "#kube/pod-resources";
import { allContainers } from "#kube/pods";
import { toMillis } from "#kube/quantity";
import { limitRanges, persistentVolumeClaims, pods, type Resource } from "#kube/resources";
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
import { joinComplaints } from "../../errors/api-errors.ts";
import type { WriteContext } from "../../kinds/kind-rules.ts";
import { firstStated, formatAmount } from "../../kinds/quantities.ts";
import { refusal } from "../../kinds/refusal.ts";

const limitsFor = ({ metadata }: KubeObject, context: WriteContext): LimitRangeItem[] =>
  context.list(limitRanges, metadata.namespace).flatMap(({ spec }) => spec.limits ?? []);

/** Fills one side of a container's resources, and says what it filled. */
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

export function applyLimitRangeDefaults(pod: Mutable<Pod>, context: WriteContext): void {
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

function* breaches(
  item: LimitRangeItem,
  { requests = {}, limits = {} }: ResourceRequirements,
): Iterable<string> {
  for (const [name, min] of Object.entries(item.min ?? {})) {
    const rule = `minimum ${name} usage per ${item.type} is ${min}`;
    const [request, limit] = [requests[name], limits[name]];
    if (request === undefined) yield `${rule}.  No request is specified`;
    else if (toMillis(request) < toMillis(min)) yield `${rule}, but request is ${request}`;
    else if (limit !== undefined && toMillis(limit) < toMillis(min)) yield `${rule}, but limit is ${limit}`;
  }
  for (const [name, max] of Object.entries(item.max ?? {})) {
    const rule = `maximum ${name} usage per ${item.type} is ${max}`;
    const [request, limit] = [requests[name], limits[name]];
    if (item.type === "PersistentVolumeClaim") {
      if (request === undefined) yield `${rule}.  No request is specified`;
      else if (toMillis(request) > toMillis(max)) yield `${rule}, but request is ${request}`;
    } else if (limit === undefined) yield `${rule}.  No limit is specified`;
    else if (toMillis(limit) > toMillis(max)) yield `${rule}, but limit is ${limit}`;
    else if (toMillis(request) > toMillis(max)) yield `${rule}, but request is ${request}`;
  }
  for (const [name, ratio] of Object.entries(item.maxLimitRequestRatio ?? {})) {
    const rule = `${name} max limit to request ratio per ${item.type} is ${ratio}`;
    const [request, limit] = [toMillis(requests[name]), toMillis(limits[name])];
    if (request === 0) yield `${rule}, but no request is specified or request is 0`;
    else if (limit === 0) yield `${rule}, but no limit is specified or limit is 0`;
    else if ((limit * 1000) / request > toMillis(ratio)) {
      yield `${rule}, but provided ratio is ${(limit / request).toFixed(6)}`;
    }
  }
}

function refuseAny(resource: Resource, object: KubeObject, complaints: readonly string[]): void {
  if (complaints.length > 0) throw refusal(resource, object, joinComplaints(complaints));
}

const asList = (amounts: Amounts): ResourceList =>
  Object.fromEntries(Object.entries(amounts).map(([name, amount]) => [name, formatAmount(name, amount)]));

export function enforcePodLimitRanges(pod: Pod, context: WriteContext): void {
  const subjects = ({ type }: LimitRangeItem): ResourceRequirements[] => {
    if (type === "Container") return allContainers(pod.spec).map(({ resources = {} }) => resources);
    if (type !== "Pod") return [];
    const spec = { ...pod.spec, overhead: undefined };
    return [{ requests: asList(podAmounts(spec, "requests")), limits: asList(podAmounts(spec, "limits")) }];
  };
  const items = limitsFor(pod, context);
  refuseAny(
    pods,
    pod,
    items.flatMap((item) => subjects(item).flatMap((subject) => [...breaches(item, subject)])),
  );
}

export function enforceClaimLimitRanges(claim: PersistentVolumeClaim, context: WriteContext): void {
  const items = limitsFor(claim, context).filter(({ type }) => type === "PersistentVolumeClaim");
  const requests = claim.spec.resources?.requests;
  refuseAny(
    persistentVolumeClaims,
    claim,
    items.flatMap((item) => [...breaches(item, { requests })]),
  );
}
