// Upstream: pkg/apis/apps/validation/validation.go.
import { sameJson } from "#kube/meta";
import type { DaemonSet, DaemonSetUpdateStrategy } from "#kube/types";
import { TEMPLATE_GENERATION } from "#kube/well-known";
import { invalid, required, unsupported } from "../../errors/field-errors.ts";
import { specChanged } from "../generation.ts";
import type { KindRules } from "../kind-rules.ts";
import { count, labelsText, table, text } from "../printing.ts";
import {
  atMostAll,
  countOrPercent,
  immutable,
  isZeroCount,
  nonNegativeFields,
  type Errors,
} from "../validation/fields.ts";
import { setDaemonSetDefaults } from "./defaults.ts";
import {
  checkLongRunningTemplate,
  checkOwnSelector,
  containerColumns,
  selectorColumn,
  templateWarnings,
  validateSpecOrStatus,
} from "./shared.ts";

function* checkStrategy(strategy: DaemonSetUpdateStrategy = {}): Errors {
  if (strategy.type === "OnDelete") return;
  if (strategy.type !== "RollingUpdate") {
    yield unsupported("spec.updateStrategy", strategy, ["RollingUpdate", "OnDelete"]);
    return;
  }
  const path = "spec.updateStrategy.rollingUpdate";
  const { maxUnavailable, maxSurge } = strategy.rollingUpdate ?? {};
  for (const [field, value] of Object.entries({ maxUnavailable, maxSurge })) {
    yield* countOrPercent(`${path}.${field}`, value);
    yield* atMostAll(`${path}.${field}`, value);
  }
  if (isZeroCount(maxUnavailable) !== isZeroCount(maxSurge)) return;
  yield isZeroCount(maxSurge)
    ? required(`${path}.maxUnavailable`, "cannot be 0 when maxSurge is 0")
    : invalid(`${path}.maxSurge`, maxSurge, "may not be set when maxUnavailable is non-zero");
}

function* checkDaemonSet({ spec }: DaemonSet, old: DaemonSet | undefined): Errors {
  if (old) yield* immutable("spec.selector", spec.selector, old.spec.selector);
  if (spec.selector) yield* checkOwnSelector(spec, "daemonset");
  yield* checkLongRunningTemplate(spec, "DaemonSet");
  yield* nonNegativeFields("spec", spec, ["minReadySeconds", "revisionHistoryLimit"]);
  yield* checkStrategy(spec.updateStrategy);
}

export const daemonSetRules: KindRules<DaemonSet> = {
  setDefaults: setDaemonSetDefaults,
  prepare(set, old) {
    if (!old) {
      set.status = {
        currentNumberScheduled: 0,
        desiredNumberScheduled: 0,
        numberMisscheduled: 0,
        numberReady: 0,
      };
    }
    const before = Number(old?.metadata.annotations?.[TEMPLATE_GENERATION] ?? 0);
    const generation = sameJson(set.spec.template, old?.spec.template) ? before : before + 1;
    set.metadata.annotations = { ...set.metadata.annotations, [TEMPLATE_GENERATION]: String(generation) };
  },
  validate: validateSpecOrStatus(checkDaemonSet),
  warnings: templateWarnings,
  changesGeneration: specChanged,
  columns: table<DaemonSet>(
    count("Desired", ({ status }) => status.desiredNumberScheduled),
    count("Current", ({ status }) => status.currentNumberScheduled),
    count("Ready", ({ status }) => status.numberReady),
    count("Up-to-date", ({ status }) => status.updatedNumberScheduled),
    count("Available", ({ status }) => status.numberAvailable),
    text("Node Selector", ({ spec }) => labelsText(spec.template.spec?.nodeSelector)),
    ...containerColumns,
    selectorColumn,
  ),
};
