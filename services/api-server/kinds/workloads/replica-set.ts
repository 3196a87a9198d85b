// Upstream: pkg/apis/apps/validation/validation.go and pkg/apis/core/validation/validation.go.
import type { ReplicaSet, ReplicationController } from "#kube/types";
import { required } from "../../errors/field-errors.ts";
import { specChanged } from "../generation.ts";
import type { KindRules } from "../kind-rules.ts";
import { count, labelsText, table, wide } from "../printing.ts";
import { isEmpty } from "../quantities.ts";
import { immutable, nonNegativeFields, type Errors } from "../validation/fields.ts";
import { setReplicaSetDefaults, setReplicationControllerDefaults } from "./defaults.ts";
import {
  checkLongRunningTemplate,
  checkOwnSelector,
  checkReplicaTemplate,
  containerColumns,
  hostnameWarnings,
  scaleOf,
  selectorColumn,
  templateWarnings,
  validateSpecOrStatus,
} from "./shared.ts";

type Replicated = ReplicaSet | ReplicationController;

function* checkReplicaSet({ spec }: ReplicaSet, old: ReplicaSet | undefined): Errors {
  yield* nonNegativeFields("spec", spec, ["replicas", "minReadySeconds"]);
  yield* checkOwnSelector(spec, "deployment");
  yield* checkReplicaTemplate(spec);
  if (old) yield* immutable("spec.selector", spec.selector, old.spec.selector);
}

function* checkController({ spec }: ReplicationController): Errors {
  if (isEmpty(spec.selector)) yield required("spec.selector");
  yield* nonNegativeFields("spec", spec, ["minReadySeconds", "replicas"]);
  if (!spec.template) yield required("spec.template");
  else
    yield* checkLongRunningTemplate(
      { ...spec, selector: { matchLabels: spec.selector } },
      "ReplicationController",
    );
}

const common = {
  warnings: (object: Replicated) => [...hostnameWarnings(object), ...templateWarnings(object)],
  changesGeneration: specChanged,
  selectableFields: { "status.replicas": ({ status }: Replicated) => String(status.replicas ?? 0) },
};

const replicaColumns = [
  count<Replicated>("Desired", ({ spec }) => spec.replicas),
  count<Replicated>("Current", ({ status }) => status.replicas),
  count<Replicated>("Ready", ({ status }) => status.readyReplicas),
  ...containerColumns,
];

export const replicaSetRules: KindRules<ReplicaSet> = {
  ...common,
  setDefaults: setReplicaSetDefaults,
  prepare(replicaSet, old) {
    if (!old) replicaSet.status = { replicas: 0 };
  },
  validate: validateSpecOrStatus(checkReplicaSet),
  scale: scaleOf,
  columns: table<ReplicaSet>(...replicaColumns, selectorColumn),
};

export const replicationControllerRules: KindRules<ReplicationController> = {
  ...common,
  // Kubernetes keeps this default for the sake of its earliest clients.
  orphansByDefault: true,
  setDefaults: setReplicationControllerDefaults,
  prepare(controller, old) {
    if (!old) controller.status = { replicas: 0 };
  },
  validate: validateSpecOrStatus(checkController),
  scale: ({ spec, status }) =>
    scaleOf({ spec: { ...spec, selector: { matchLabels: spec.selector } }, status }),
  columns: table<ReplicationController>(
    ...replicaColumns,
    wide("Selector", ({ spec }) => labelsText(spec.selector)),
  ),
};
