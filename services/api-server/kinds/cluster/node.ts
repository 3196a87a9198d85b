// Upstream: pkg/apis/core/validation/validation.go and pkg/apis/core/v1/defaults.go.
import { findCondition } from "#kube/conditions";
import type { Node, NodeSystemInfo, Taint } from "#kube/types";
import { duplicate, forbidden } from "../../errors/field-errors.ts";
import type { KindRules } from "../kind-rules.ts";
import { NONE, table, text, UNKNOWN, wide } from "../printing.ts";
import { roundUpResources } from "../quantities.ts";
import { each, formatted, requiredOneOf, type Errors } from "../validation/fields.ts";
import { cidr, labelValue, qualifiedName } from "../validation/formats.ts";
import { checkAmounts } from "../validation/resources.ts";

export const TAINT_EFFECTS = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
const ROLE_PREFIX = "node-role.kubernetes.io/";

function* checkTaints(taints: readonly Taint[] = []): Errors {
  const seen = new Set<string>();
  yield* each("metadata.taints", taints, function* (path, taint) {
    yield* formatted(`${path}.key`, taint.key ?? "", qualifiedName);
    yield* formatted(`${path}.value`, taint.value, labelValue);
    yield* requiredOneOf(`${path}.effect`, taint.effect, TAINT_EFFECTS);
    const pair = `${taint.key}:${taint.effect}`;
    const error = duplicate(path, taint);
    if (seen.has(pair))
      yield { ...error, message: `${error.message}: taints must be unique by key and effect pair` };
    seen.add(pair);
  });
}

function* checkNode({ spec, status }: Node, old: Node | undefined): Errors {
  yield* checkTaints(spec.taints);
  yield* each("spec.podCIDRs", spec.podCIDRs, (path, range) => formatted(path, range, cidr));
  yield* checkAmounts("status.capacity", status.capacity);
  yield* checkAmounts("status.allocatable", status.allocatable);
  if (old?.spec.podCIDR && spec.podCIDR !== old.spec.podCIDR) {
    yield forbidden("spec.podCIDRs", 'node updates may not change podCIDR except from "" to valid');
  }
  if (old?.spec.providerID && spec.providerID !== old.spec.providerID) {
    yield forbidden("spec.providerID", 'node updates may not change providerID except from "" to valid');
  }
}

function statusText({ spec, status }: Node): string {
  const ready = findCondition(status.conditions, "Ready");
  const reported = ready?.status === "True" ? "Ready" : "NotReady";
  const state = ready ? reported : "Unknown";
  return spec.unschedulable ? `${state},SchedulingDisabled` : state;
}

function rolesText({ metadata: { labels = {} } }: Node): string {
  const named = Object.keys(labels).filter((key) => key.startsWith(ROLE_PREFIX));
  const roles = [...named.map((key) => key.slice(ROLE_PREFIX.length)), labels["kubernetes.io/role"]];
  return [...new Set(roles.filter(Boolean))].sort().join(",") || NONE;
}

const address = (wanted: string) => (node: Node) =>
  node.status.addresses?.find(({ type }) => type === wanted)?.address ?? NONE;
const system = (field: Exclude<keyof NodeSystemInfo, "swap">) => (node: Node) =>
  node.status.nodeInfo?.[field] || UNKNOWN;

export const nodeRules: KindRules<Node> = {
  // A kubelet registers its Node together with its status.
  keepsStatusOnCreate: true,
  setDefaults({ spec, status }) {
    if (status.capacity) status.allocatable ??= { ...status.capacity };
    roundUpResources(status.capacity, status.allocatable);
    if (spec.podCIDR && spec.podCIDRs?.[0] !== spec.podCIDR) spec.podCIDRs = [spec.podCIDR];
    else if (spec.podCIDRs?.[0]) spec.podCIDR = spec.podCIDRs[0];
  },
  validate: (node, old) => [...checkNode(node, old)],
  selectableFields: { "spec.unschedulable": ({ spec }) => String(spec.unschedulable ?? false) },
  columns: table(
    text("Status", statusText),
    text("Roles", rolesText),
    wide("Internal-IP", address("InternalIP")),
    wide("External-IP", address("ExternalIP")),
    wide("OS-Image", system("osImage")),
    wide("Kernel-Version", system("kernelVersion")),
    wide("Container-Runtime", system("containerRuntimeVersion")),
  ).toSpliced(
    4,
    0,
    text("Version", ({ status }) => status.nodeInfo?.kubeletVersion ?? ""),
  ),
};
