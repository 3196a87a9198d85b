// Upstream: pkg/apis/apps/validation/validation.go.
import { sameJson } from "#kube/meta";
import type { Deployment, DeploymentStrategy } from "#kube/types";
import { forbidden, invalid, unsupported } from "../../errors/field-errors.ts";
import { specChanged } from "../generation.ts";
import type { KindRules } from "../kind-rules.ts";
import { table, text } from "../printing.ts";
import {
  atMostAll,
  countOrPercent,
  immutable,
  isZeroCount,
  nonNegative,
  nonNegativeFields,
  type Errors,
} from "../validation/fields.ts";
import { setDeploymentDefaults } from "./defaults.ts";
import {
  checkOwnSelector,
  checkReplicaTemplate,
  containerColumns,
  hostnameWarnings,
  scaleOf,
  selectorColumn,
  templateWarnings,
  validateSpecOrStatus,
} from "./shared.ts";

function* checkStrategy(strategy: DeploymentStrategy = {}): Errors {
  const path = "spec.strategy.rollingUpdate";
  if (strategy.type === "Recreate") {
    if (strategy.rollingUpdate)
      yield forbidden(path, "may not be specified when strategy `type` is 'Recreate'");
  } else if (strategy.type === "RollingUpdate") {
    const { maxUnavailable, maxSurge } = strategy.rollingUpdate ?? {};
    yield* countOrPercent(`${path}.maxUnavailable`, maxUnavailable);
    yield* countOrPercent(`${path}.maxSurge`, maxSurge);
    if (isZeroCount(maxUnavailable) && isZeroCount(maxSurge)) {
      yield invalid(`${path}.maxUnavailable`, maxUnavailable, "may not be 0 when `maxSurge` is 0");
    }
    yield* atMostAll(`${path}.maxUnavailable`, maxUnavailable);
  } else yield unsupported("spec.strategy", strategy, ["Recreate", "RollingUpdate"]);
}

function* checkDeployment({ spec }: Deployment, old: Deployment | undefined): Errors {
  yield* nonNegative("spec.replicas", spec.replicas);
  yield* checkOwnSelector(spec, "deployment");
  yield* checkReplicaTemplate(spec);
  yield* checkStrategy(spec.strategy);
  yield* nonNegativeFields("spec", spec, [
    "minReadySeconds",
    "revisionHistoryLimit",
    "progressDeadlineSeconds",
  ]);
  const { progressDeadlineSeconds = Infinity, minReadySeconds = 0 } = spec;
  if (progressDeadlineSeconds <= minReadySeconds) {
    yield invalid(
      "spec.progressDeadlineSeconds",
      progressDeadlineSeconds,
      "must be greater than minReadySeconds",
    );
  }
  if (old) yield* immutable("spec.selector", spec.selector, old.spec.selector);
}

export const deploymentRules: KindRules<Deployment> = {
  setDefaults: setDeploymentDefaults,
  validate: validateSpecOrStatus(checkDeployment),
  warnings: (deployment) => [...hostnameWarnings(deployment), ...templateWarnings(deployment)],
  // Annotations count because they are copied to the ReplicaSets.
  changesGeneration: (deployment, old) =>
    specChanged(deployment, old) ||
    !sameJson(deployment.metadata.annotations ?? {}, old.metadata.annotations ?? {}),
  scale: scaleOf,
  columns: table<Deployment>(
    text("Ready", ({ spec, status }) => `${status.readyReplicas ?? 0}/${spec.replicas}`),
    text("Up-to-date", ({ status }) => status.updatedReplicas ?? 0),
    text("Available", ({ status }) => status.availableReplicas ?? 0),
    ...containerColumns,
    selectorColumn,
  ),
};
