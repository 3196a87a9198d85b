// Upstream: pkg/apis/core/validation/validation.go.
import type { ResourceList } from "#kube/types";
import { invalid } from "../../errors/field-errors.ts";
import { isWholeQuantity } from "../quantities.ts";
import { formatted, NOT_NEGATIVE, type Errors } from "./fields.ts";
import { qualifiedName } from "./formats.ts";

const COMPUTE = /^(cpu|memory|ephemeral-storage|hugepages-.*)$/;
const COUNTED =
  /^(pods|services(\.nodeports|\.loadbalancers)?|replicationcontrollers|resourcequotas|secrets|configmaps|persistentvolumeclaims)$/;
const QUOTA_ONLY =
  /^(requests\.(cpu|memory|storage|ephemeral-storage|hugepages-.*)|limits\.(cpu|memory|ephemeral-storage))$/;

export const isHugePages = (name: string): boolean => name.startsWith("hugepages-");
/** Whether a pod may state this resource for itself as a whole. */
export const isPodLevel = (name: string): boolean => name === "cpu" || name === "memory" || isHugePages(name);
const isNative = (name: string): boolean => !name.includes("/") || name.includes("kubernetes.io/");
const isExtended = (name: string): boolean => !isNative(name) && !name.startsWith("requests.");

/** Whether a request may be below its limit. */
export const canOvercommit = (name: string): boolean => isNative(name) && !isHugePages(name);

export function* checkAmount(path: string, name: string, quantity: string): Errors {
  if (quantity.startsWith("-")) yield invalid(path, quantity, NOT_NEGATIVE);
  if ((COUNTED.test(name) || isExtended(name)) && !isWholeQuantity(quantity)) {
    yield invalid(path, quantity, "must be an integer");
  }
}

export function* checkAmounts(path: string, list: ResourceList = {}): Errors {
  for (const [name, quantity] of Object.entries(list)) yield* checkAmount(`${path}.${name}`, name, quantity);
}

export function* checkResourceName(path: string, name: string): Errors {
  const malformed = [...formatted(path, name, qualifiedName)];
  yield* malformed;
  if (malformed.length > 0 || name.includes("/") || name === "storage") return;
  if ([COMPUTE, COUNTED, QUOTA_ONLY].some((names) => names.test(name))) return;
  yield invalid(path, name, "must be a standard resource type or fully qualified");
}

export function* checkContainerResourceName(path: string, name: string): Errors {
  if (COMPUTE.test(name)) return;
  yield* checkResourceName(path, name);
  if (!name.includes("/")) yield invalid(path, name, "must be a standard resource for containers");
  else if (!isNative(name) && !isExtended(name)) {
    yield invalid(path, name, "doesn't follow extended resource name standard");
  }
}

export function* checkQuotaResourceName(path: string, name: string): Errors {
  yield* checkResourceName(path, name);
  if (name.includes("/") || [COMPUTE, COUNTED, QUOTA_ONLY].some((names) => names.test(name))) return;
  yield invalid(path, name, "must be a standard resource for quota");
}
