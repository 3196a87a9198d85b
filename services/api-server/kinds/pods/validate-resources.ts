// Upstream: pkg/apis/core/validation/validation.go.
import { podAmounts } from "#kube/pod-resources";
import { compareQuantities, toMillis, toUnits } from "#kube/quantity";
import type { PodSpec, ResourceRequirements } from "#kube/types";
import { forbidden, invalid, required, unsupported } from "../../errors/field-errors.ts";
import { formatAmount } from "../quantities.ts";
import type { Errors } from "../validation/fields.ts";
import {
  canOvercommit,
  checkAmount,
  checkContainerResourceName,
  isHugePages,
  isPodLevel,
} from "../validation/resources.ts";

export function* checkRequirements(
  path: string,
  { limits = {}, requests = {} }: ResourceRequirements = {},
  checkName = checkContainerResourceName,
): Errors {
  for (const [side, list] of Object.entries({ limits, requests })) {
    for (const [name, quantity] of Object.entries(list)) {
      yield* checkName(`${path}.${side}[${name}]`, name);
      yield* checkAmount(`${path}.${side}[${name}]`, name, quantity);
    }
  }
  for (const [name, request] of Object.entries(requests)) {
    const limit = Object.hasOwn(limits, name) ? limits[name] : undefined;
    if (limit === request) continue;
    if (limit === undefined) {
      if (!canOvercommit(name))
        yield required(`${path}.limits`, "Limit must be set for non overcommitable resources");
    } else if (!canOvercommit(name) && compareQuantities(request, limit) !== 0) {
      yield invalid(`${path}.requests`, request, `must be equal to ${name} limit of ${limit}`);
    } else if (compareQuantities(request, limit) > 0) {
      yield invalid(`${path}.requests`, request, `must be less than or equal to ${name} limit of ${limit}`);
    }
  }
  const names = Object.keys({ ...limits, ...requests });
  if (names.some(isHugePages) && !names.includes("cpu") && !names.includes("memory")) {
    yield forbidden(path, "HugePages require cpu or memory");
  }
}

const checkPodResourceName = (path: string, name: string): Errors =>
  isPodLevel(name) ? [] : [unsupported(path, name, ["cpu", "hugepages-", "memory"])];

/** Validates the pod-level resources, and checks that the containers fit inside them. */
export function* checkPodResources(specPath: string, spec: PodSpec): Errors {
  const { resources, containers, initContainers } = spec;
  if (!resources) return;
  const path = `${specPath}.resources`;
  if (resources.claims) yield forbidden(`${path}.claims`, "claims may not be set for Resources at pod-level");
  yield* checkRequirements(path, resources, checkPodResourceName);

  for (const [name, total] of Object.entries(podAmounts({ containers, initContainers }, "requests"))) {
    const request = isPodLevel(name) ? resources.requests?.[name] : undefined;
    if (request === undefined || (name === "cpu" ? toMillis : toUnits)(request) >= total) continue;
    const rule = `must be greater than or equal to aggregate container requests of ${formatAmount(name, total)}`;
    yield invalid(`${path}.requests[${name}]`, request, rule);
  }
  for (const [index, container] of containers.entries()) {
    for (const [name, limit] of Object.entries(container.resources?.limits ?? {})) {
      const podLimit = isPodLevel(name) ? resources.limits?.[name] : undefined;
      if (podLimit === undefined || compareQuantities(limit, podLimit) <= 0) continue;
      const at = `${path}.containers[${index}][${name}].limits`;
      yield invalid(at, limit, `must be less than or equal to pod limits of ${podLimit}`);
    }
  }
}
