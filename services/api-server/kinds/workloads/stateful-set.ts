// Upstream: pkg/apis/apps/validation/validation.go.
import type { StatefulSet, StatefulSetSpec } from "#kube/types";
import { forbidden, invalid } from "../../errors/field-errors.ts";
import { specChanged } from "../generation.ts";
import type { KindRules } from "../kind-rules.ts";
import { table, text } from "../printing.ts";
import { checkClaimSpec, claimSpecWarnings } from "../storage/claim.ts";
import {
  each,
  formatted,
  nonNegative,
  nonNegativeFields,
  oneOf,
  sameExcept,
  type Errors,
} from "../validation/fields.ts";
import { dnsLabel, namedLike } from "../validation/formats.ts";
import { isMalformed } from "../validation/labels.ts";
import { setStatefulSetDefaults } from "./defaults.ts";
import {
  checkLongRunningTemplate,
  checkOwnSelector,
  containerColumns,
  scaleOf,
  templateWarnings,
  validateSpecOrStatus,
} from "./shared.ts";

const UPDATABLE = [
  "replicas",
  "ordinals",
  "template",
  "updateStrategy",
  "revisionHistoryLimit",
  "persistentVolumeClaimRetentionPolicy",
  "minReadySeconds",
] as const;

function* checkPolicies(spec: StatefulSetSpec): Errors {
  const { podManagementPolicy, updateStrategy: strategy = {} } = spec;
  if (podManagementPolicy !== "OrderedReady" && podManagementPolicy !== "Parallel") {
    yield invalid("spec.podManagementPolicy", podManagementPolicy, "must be 'OrderedReady' or 'Parallel'");
  }
  const path = "spec.updateStrategy.rollingUpdate";
  if (strategy.type === "RollingUpdate")
    yield* nonNegative(`${path}.partition`, strategy.rollingUpdate?.partition);
  else if (strategy.type !== "OnDelete") {
    yield invalid("spec.updateStrategy", strategy, "must be 'RollingUpdate' or 'OnDelete'");
  } else if (strategy.rollingUpdate) {
    yield invalid(path, strategy.rollingUpdate, "only allowed for updateStrategy 'RollingUpdate'");
  }
  for (const when of ["whenDeleted", "whenScaled"] as const) {
    const policy = spec.persistentVolumeClaimRetentionPolicy?.[when];
    yield* oneOf(`spec.persistentVolumeClaimRetentionPolicy.${when}`, policy, ["Retain", "Delete"]);
  }
}

/** Returns the spec with a volume added for each claim template, as its pods will have. */
function withClaimVolumes(spec: StatefulSetSpec): StatefulSetSpec {
  const podSpec = spec.template.spec ?? { containers: [] };
  const claimed = (spec.volumeClaimTemplates ?? []).map(({ metadata }) => metadata?.name ?? "");
  const volumes = [
    ...[...new Set(claimed)].map((name) => ({ name, persistentVolumeClaim: { claimName: name } })),
    ...(podSpec.volumes ?? []).filter(({ name }) => !claimed.includes(name)),
  ];
  return { ...spec, template: { ...spec.template, spec: { ...podSpec, volumes } } };
}

function* checkStatefulSet({ spec }: StatefulSet, old: StatefulSet | undefined): Errors {
  yield* checkPolicies(spec);
  yield* each("spec.volumeClaimTemplates", spec.volumeClaimTemplates, (at, claim) =>
    checkClaimSpec(`${at}.spec`, claim.spec),
  );
  yield* nonNegativeFields("spec", spec, ["replicas", "minReadySeconds"]);
  yield* nonNegative("spec.ordinals.start", spec.ordinals?.start);
  yield* formatted("spec.serviceName", spec.serviceName || undefined, dnsLabel);
  yield* checkOwnSelector(spec, "statefulset");
  if (isMalformed(spec.selector)) yield invalid("spec.selector", spec.selector, "");
  else yield* checkLongRunningTemplate(withClaimVolumes(spec), "StatefulSet");
  if (!old || sameExcept(spec, old.spec, UPDATABLE)) return;
  const fields = `'${UPDATABLE.slice(0, -1).join("', '")}' and '${UPDATABLE.at(-1)}'`;
  yield forbidden("spec", `updates to statefulset spec for fields other than ${fields} are forbidden`);
}

export const statefulSetRules: KindRules<StatefulSet> = {
  validateName: namedLike(dnsLabel),
  setDefaults: setStatefulSetDefaults,
  prepare(set, old) {
    if (!old) set.status = { replicas: 0, availableReplicas: 0 };
    // Kubernetes 1.34 drops this field, whose feature is off by default.
    delete set.spec.updateStrategy?.rollingUpdate?.maxUnavailable;
  },
  validate: validateSpecOrStatus(checkStatefulSet),
  warnings: (set) => [
    ...templateWarnings(set),
    ...(set.spec.volumeClaimTemplates ?? []).flatMap(({ spec }, i) =>
      claimSpecWarnings(`spec.volumeClaimTemplates[${i}]`, spec),
    ),
  ],
  changesGeneration: specChanged,
  scale: scaleOf,
  columns: table<StatefulSet>(
    text("Ready", ({ spec, status }) => `${status.readyReplicas ?? 0}/${spec.replicas}`),
    ...containerColumns,
  ),
};
