// Upstream: pkg/registry/core/pod/strategy.go and pkg/apis/core/validation/validation.go.
import { isPodFinished } from "#kube/pods";
import type { Container, Mutable, Pod, PodSpec, PodTemplate } from "#kube/types";
import { LOOPBACK_PORTS_ANNOTATION, withLoopbackAnnotation } from "#pod-network/loopback-ports";
import { forbidden, invalid } from "../../errors/field-errors.ts";
import { specChanged } from "../generation.ts";
import type { KindRules, WriteContext } from "../kind-rules.ts";
import { labelsText, nameColumn, templateColumns, text } from "../printing.ts";
import { each, type Errors } from "../validation/fields.ts";
import { podColumns } from "./columns.ts";
import { setPodDefaults, withTemplateDefaults } from "./defaults.ts";
import { prepareNewPod } from "./prepare.ts";
import { rememberingValidSpecs } from "./valid-specs.ts";
import { checkEphemeralContainers } from "./validate-ephemeral.ts";
import { checkPodAnnotations, checkPodSpec, checkPodTemplate } from "./validate-spec.ts";
import { checkResize, checkSpecUpdate, checkStatusUpdate } from "./validate-update.ts";
import { podSpecWarnings } from "./warnings.ts";

/**
 * Returns the spec after a resize, which keeps only the changes to resources. Added or renamed containers are kept
 * too, for validation to refuse.
 */
function resized({ spec }: Mutable<Pod>, old: Pod): Mutable<PodSpec> {
  const result = structuredClone(old.spec) as Mutable<PodSpec>;
  for (const list of ["containers", "initContainers"] as const) {
    const wanted = spec[list] ?? [];
    const before = result[list] ?? [];
    if (wanted.length + before.length === 0) continue;
    result[list] = wanted.map((container, i): Mutable<Container> => {
      const { resources, resizePolicy } = container;
      return before[i]?.name === container.name ? { ...before[i], resources, resizePolicy } : container;
    });
  }
  return result;
}

function prepare(pod: Mutable<Pod>, old: Pod | undefined, context: WriteContext): void {
  if (old && context.subresource !== "status") {
    // Only the pod's node sets this annotation, and it would write it back if an update left it out.
    pod.metadata = withLoopbackAnnotation(
      pod.metadata,
      old.metadata.annotations?.[LOOPBACK_PORTS_ANNOTATION],
    );
  }
  if (!old) prepareNewPod(pod, context);
  else if (context.subresource === "status") pod.status.qosClass ??= old.status.qosClass;
  else if (context.subresource === "resize") pod.spec = resized(pod, old);
}

const checkSpec = rememberingValidSpecs(function* (spec) {
  yield* checkPodSpec("spec", spec);
  for (const list of ["containers", "initContainers"] as const) {
    yield* each(`spec.${list}`, spec[list], (at, { image = "" }) =>
      image === image.trim()
        ? []
        : [invalid(`${at}.image`, image, "must not have leading or trailing whitespace")],
    );
  }
});

function* checkContent({ metadata, spec }: Pod): Errors {
  yield* checkPodAnnotations("metadata.annotations", metadata.annotations);
  yield* checkSpec(spec);
}

function* checkCreation({ spec }: Pod): Errors {
  if (spec.ephemeralContainers?.length) {
    yield forbidden(
      "spec.ephemeralContainers",
      "cannot be set on create; use the ephemeralcontainers updates instead",
    );
  }
  if (spec.nodeName && spec.schedulingGates?.length) {
    yield forbidden("spec.nodeName", "cannot be set until all schedulingGates have been cleared");
  }
}

function checkPod(pod: Pod, old: Pod | undefined, subresource: string): Errors {
  if (!old) return [...checkContent(pod), ...checkCreation(pod)];
  switch (subresource) {
    case "":
      return [...checkContent(pod), ...checkSpecUpdate(pod.spec, old.spec)];
    case "resize":
      return [...checkContent(pod), ...checkResize(pod, old)];

    case "ephemeralcontainers":
      return checkEphemeralContainers(pod.spec, old.spec);
    case "status":
      return checkStatusUpdate(pod, old);
    default:
      return [];
  }
}

export const podRules: KindRules<Pod> = {
  returnsDeletedObject: true,
  nodeNameField: "spec.nodeName",
  setDefaults: setPodDefaults,
  prepare,
  validate: (pod, old, { subresource }) => [...checkPod(pod, old, subresource)],
  warnings: ({ spec }) => podSpecWarnings("spec", spec),
  changesGeneration: specChanged,
  gracePeriod(pod, requested) {
    if (!pod.spec.nodeName || isPodFinished(pod)) return 0;
    const seconds = requested ?? pod.spec.terminationGracePeriodSeconds ?? 0;
    return seconds < 0 ? 1 : seconds;
  },
  selectableFields: {
    "spec.nodeName": ({ spec }) => spec.nodeName ?? "",
    "spec.restartPolicy": ({ spec }) => spec.restartPolicy ?? "",
    "spec.schedulerName": ({ spec }) => spec.schedulerName ?? "",
    "spec.serviceAccountName": ({ spec }) => spec.serviceAccountName ?? "",
    "spec.hostNetwork": ({ spec }) => String(spec.hostNetwork ?? false),
    "status.phase": ({ status }) => status.phase ?? "",
    "status.podIP": ({ status }) => status.podIP ?? "",
    "status.nominatedNodeName": ({ status }) => status.nominatedNodeName ?? "",
  },
  columns: podColumns,
};

export const podTemplateRules: KindRules<PodTemplate> = {
  returnsDeletedObject: true,
  setDefaults(object) {
    object.template = withTemplateDefaults(object.template);
  },
  validate: ({ template }) => [...checkPodTemplate("template", template)],
  warnings: ({ template }) => podSpecWarnings("template.spec", template?.spec),
  changesGeneration: (object, old) => specChanged({ spec: object.template }, { spec: old.template }),
  columns: [
    nameColumn,
    ...templateColumns<PodTemplate>(({ template }) => template).map((column) => ({ ...column, wide: false })),
    text("Pod Labels", ({ template }) => labelsText(template?.metadata?.labels)),
  ],
};

/** The `bindings` resource is an older way to reach `pods/binding`. */
export const bindingRules: KindRules = { bindsPod: true };
