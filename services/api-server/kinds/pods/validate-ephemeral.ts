// Upstream: pkg/apis/core/validation/validation.go.
import { sameJson } from "#kube/meta";
import { allContainers } from "#kube/pods";
import type { PodSpec } from "#kube/types";
import { forbidden, notFound } from "../../errors/field-errors.ts";
import { each, unique, type Errors } from "../validation/fields.ts";
import { PROBES } from "./defaults.ts";
import { checkCommon } from "./validate-containers.ts";

const PATH = "spec.ephemeralContainers";
const NOT_ALLOWED = ["ports", "resources", "resizePolicy", "restartPolicy", ...PROBES, "lifecycle"] as const;
const CANNOT_BE_SET = "cannot be set for an Ephemeral Container";

/** Validates a write to `pods/ephemeralcontainers`, which can only add containers. */
export function* checkEphemeralContainers(spec: PodSpec, old: PodSpec): Errors {
  const regular = allContainers(spec).map(({ name }) => name);
  const names = new Set<unknown>(regular);
  const volumes = new Set(spec.volumes?.map(({ name }) => name));
  yield* each(PATH, spec.ephemeralContainers, function* (at, container) {
    yield* checkCommon(at, container, spec, volumes);
    yield* unique(`${at}.name`, container.name, names);
    const target = container.targetContainerName;
    if (target && !regular.includes(target)) yield notFound(`${at}.targetContainerName`, target);
    for (const field of NOT_ALLOWED) {
      if (Object.keys(container[field] ?? {}).length > 0) yield forbidden(`${at}.${field}`, CANNOT_BE_SET);
    }
    yield* each(`${at}.volumeMounts`, container.volumeMounts, function* (mountAt, mount) {
      for (const field of ["subPath", "subPathExpr"] as const) {
        if (mount[field]) yield forbidden(`${mountAt}.${field}`, CANNOT_BE_SET);
      }
    });
  });
  for (const before of old.ephemeralContainers ?? []) {
    const now = spec.ephemeralContainers?.find(({ name }) => name === before.name);
    if (sameJson(now, before)) continue;
    yield forbidden(
      PATH,
      `existing ephemeral containers "${before.name}" may not be ${now ? "changed" : "removed"}`,
    );
  }
}
