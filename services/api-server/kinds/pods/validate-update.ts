// Validates the changes to an existing pod, through each of its subresources.
// Upstream: pkg/apis/core/validation/validation.go.
import { sameJson } from "#kube/meta";
import { qosClass } from "#kube/pod-resources";
import { isSidecar } from "#kube/pods";
import type { Container, ContainerStatus, NodeSelectorTerm, Pod, PodSpec, ResourceList } from "#kube/types";
import { forbidden, invalid } from "../../errors/field-errors.ts";
import {
  changedPaths,
  each,
  formatted,
  immutable,
  nonNegative,
  sameExcept,
  type Errors,
} from "../validation/fields.ts";
import { ipAddress, qualifiedName } from "../validation/formats.ts";

const CONTAINER_LISTS = ["containers", "initContainers"] as const;
const UPDATABLE = [
  "`spec.containers[*].image`",
  "`spec.initContainers[*].image`",
  "`spec.activeDeadlineSeconds`",
  "`spec.tolerations` (only additions to existing tolerations)",
  "`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)",
];

function* checkDeadlineChange(seconds: number | undefined, before: number | undefined): Errors {
  const path = "spec.activeDeadlineSeconds";
  if (before === undefined) return;
  if (seconds === undefined)
    yield invalid(path, null, "must not update from a positive integer to nil value");
  else if (seconds > before) yield invalid(path, seconds, "must be less than or equal to previous value");
}

/** Validates the changes to a pod that still has a scheduling gate. It may only narrow where it can be scheduled. */
function* checkGatedChanges(spec: PodSpec, old: PodSpec): Errors {
  if (Object.entries(old.nodeSelector ?? {}).some(([key, value]) => spec.nodeSelector?.[key] !== value)) {
    const rule = "only additions to spec.nodeSelector are allowed (no mutations or deletions)";
    yield invalid("spec.nodeSelector", spec.nodeSelector, rule);
  }
  const termsOf = ({ affinity }: PodSpec): readonly NodeSelectorTerm[] =>
    affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  const terms = termsOf(spec);
  const before = termsOf(old);
  const path = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms";
  if (before.length > 0 && terms.length !== before.length) {
    yield invalid(path, terms, "no additions/deletions to non-empty NodeSelectorTerms list are allowed");
    return;
  }
  for (const [i, term] of before.entries()) {
    const kept = (["matchExpressions", "matchFields"] as const).every((field) =>
      (term[field] ?? []).every((requirement, j) => sameJson(requirement, terms[i]?.[field]?.[j])),
    );
    if (!kept)
      yield invalid(`${path}[${i}]`, terms[i], "only additions are allowed (no mutations or deletions)");
  }
}

/** Returns the spec without the fields that an update may change. */
function fixedPart(spec: PodSpec, isGated: boolean): Record<string, unknown> {
  const { activeDeadlineSeconds, tolerations, schedulingGates, ...rest } = spec;
  const withoutImages = (list: readonly Container[] = []): object[] =>
    list.map(({ image, ...others }) => others);
  return {
    ...rest,
    containers: withoutImages(spec.containers),
    initContainers: withoutImages(spec.initContainers),
    ...(isGated && { nodeSelector: undefined, affinity: { ...spec.affinity, nodeAffinity: undefined } }),
  };
}

export function* checkSpecUpdate(spec: PodSpec, old: PodSpec): Errors {
  for (const list of CONTAINER_LISTS) {
    if ((spec[list]?.length ?? 0) === (old[list]?.length ?? 0)) continue;
    yield forbidden(`spec.${list}`, "pod updates may not add or remove containers");
    return;
  }
  yield* checkDeadlineChange(spec.activeDeadlineSeconds, old.activeDeadlineSeconds);
  const tolerations = spec.tolerations ?? [];
  if (
    !(old.tolerations ?? []).every((was) =>
      tolerations.some((is) => sameExcept(was, is, ["tolerationSeconds"])),
    )
  ) {
    yield forbidden(
      "spec.tolerations",
      "existing toleration can not be modified except its tolerationSeconds",
    );
  }
  yield* each("spec.schedulingGates", spec.schedulingGates, function* (at, { name }) {
    if (old.schedulingGates?.some((gate) => gate.name === name)) return;
    yield forbidden(`${at}.name`, `only deletion is allowed, but found new scheduling gate '${name}'`);
  });
  const isGated = Boolean(old.schedulingGates?.length);
  if (isGated) yield* checkGatedChanges(spec, old);

  const changed = changedPaths("spec", fixedPart(spec, isGated), fixedPart(old, isGated));
  if (changed.length === 0) return;
  const fields = changed.join(", ");
  yield forbidden(
    "spec",
    `pod updates may not change fields other than ${UPDATABLE.join(",")}\nchanged: ${fields}`,
  );
}

const fixedResources = ({ cpu, memory, ...others }: ResourceList = {}): ResourceList => others;

function* checkContainerResize(path: string, container: Container, old: Container, isInit: boolean): Errors {
  if (isInit && !isSidecar(container)) {
    if (sameJson(container.resources, old.resources)) return;
    yield forbidden("spec", "resources for non-sidecar init containers are immutable");
    return;
  }
  for (const side of ["requests", "limits"] as const) {
    const now = container.resources?.[side] ?? {};
    const before = old.resources?.[side] ?? {};
    if (Object.keys(before).some((name) => now[name] === undefined)) {
      yield forbidden(`${path}.resources.${side}`, `resource ${side} cannot be removed`);
    }
    if (!sameJson(fixedResources(now), fixedResources(before))) {
      yield forbidden("spec", "only cpu and memory resources are mutable");
    }
  }
}

export function* checkResize({ spec }: Pod, old: Pod): Errors {
  if (spec.resources ?? old.spec.resources) {
    yield forbidden("spec", "pods with pod-level resources cannot be resized");
    return;
  }
  if (qosClass(spec) !== qosClass(old.spec)) {
    yield invalid("spec", qosClass(old.spec), "Pod QOS Class may not change as a result of resizing");
  }
  for (const list of CONTAINER_LISTS) {
    const containers = spec[list] ?? [];
    const before = old.spec[list] ?? [];
    if (containers.length !== before.length) {
      yield forbidden(`spec.${list}`, "containers may not be added or removed on resize");
      continue;
    }
    for (const [i, container] of containers.entries()) {
      const was = before[i];
      const path = `spec.${list}[${i}]`;
      if (was?.name === container.name)
        yield* checkContainerResize(path, container, was, list !== "containers");
      else yield forbidden(`${path}.name`, "containers may not be renamed or reordered on resize");
    }
  }
}

/** Checks that a container which has terminated, and will not be restarted, stays terminated. */
function checkStates(path: string, now: readonly ContainerStatus[] | undefined, old: Pod): Errors {
  return each(path, now, function* (at, { name, state }) {
    const ended = old.status.containerStatuses?.find((status) => status.name === name)?.state?.terminated;
    const { restartPolicy } = old.spec;
    const isFinal = restartPolicy === "Never" || (restartPolicy === "OnFailure" && ended?.exitCode === 0);
    if (!ended || !isFinal || state?.terminated) return;
    yield forbidden(`${at}.state`, "may not be transitioned to non-terminated state");
  });
}

export function* checkStatusUpdate({ status }: Pod, old: Pod): Errors {
  yield* each("status.conditions", status.conditions, (at, { type = "" }) =>
    formatted(`${at}.Type`, type, qualifiedName),
  );
  yield* nonNegative("status.observedGeneration", status.observedGeneration);
  yield* immutable("status.qosClass", status.qosClass, old.status.qosClass);
  yield* checkStates("status.containerStatuses", status.containerStatuses, old);
  yield* each("status.podIPs", status.podIPs, (at, { ip = "" }) => formatted(at, ip, ipAddress));
}
