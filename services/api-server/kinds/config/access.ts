// ServiceAccounts and the RBAC kinds.
// Upstream: pkg/apis/rbac/validation/validation.go and pkg/apis/rbac/v1/defaults.go.
import { sameJson } from "#kube/meta";
import { RBAC_GROUP } from "#kube/rbac";
import type { ClusterRole, ClusterRoleBinding, RoleBinding, ServiceAccount } from "#kube/types";
import { invalid, required, unsupported } from "../../errors/field-errors.ts";
import type { Column, KindRules } from "../kind-rules.ts";
import { createdAtColumn, nameColumn, table, text, wide } from "../printing.ts";
import { checkSelector } from "../validation/labels.ts";
import { each, formatted, oneOf, present, type Errors } from "../validation/fields.ts";
import { dnsSubdomain, pathSegmentName } from "../validation/formats.ts";

type Binding = RoleBinding | ClusterRoleBinding;

const SUBJECT_KINDS = ["ServiceAccount", "User", "Group"];

export const serviceAccountRules: KindRules<ServiceAccount> = {
  returnsDeletedObject: true,
  columns: table(text("Secrets", ({ secrets }) => secrets?.length ?? 0)),
};

const checkRules = ({ metadata, rules }: ClusterRole): Errors =>
  each("rules", rules, function* (at, { verbs, apiGroups, resources, resourceNames, nonResourceURLs }) {
    if (!verbs?.length) yield required(`${at}.verbs`, "verbs must contain at least one value");
    if (nonResourceURLs?.length) {
      const refuse = (why: string): Errors => [invalid(`${at}.nonResourceURLs`, nonResourceURLs, why)];
      if (metadata.namespace) yield* refuse("namespaced rules cannot apply to non-resource URLs");
      if (apiGroups?.length || resources?.length || resourceNames?.length)
        yield* refuse("rules cannot apply to both regular resources and non-resource URLs");
      return;
    }
    if (!apiGroups?.length)
      yield required(`${at}.apiGroups`, "resource rules must supply at least one api group");
    if (!resources?.length)
      yield required(`${at}.resources`, "resource rules must supply at least one resource");
  });

function* checkAggregation({ aggregationRule }: ClusterRole): Errors {
  if (!aggregationRule) return;
  const path = "aggregationRule.clusterRoleSelectors";
  if (!aggregationRule.clusterRoleSelectors?.length)
    yield required(path, "at least one clusterRoleSelector required if aggregationRule is non-nil");
  yield* each(path, aggregationRule.clusterRoleSelectors, checkSelector);
}

export const roleRules: KindRules<ClusterRole> = {
  allowsCreateOnUpdate: true,
  validateName: pathSegmentName,
  validate: (role) => [...checkRules(role), ...checkAggregation(role)],
  columns: [nameColumn, createdAtColumn],
};

function* checkBinding({ metadata, roleRef, subjects }: Binding, old: Binding | undefined): Errors {
  yield* oneOf("roleRef.apiGroup", roleRef.apiGroup, [RBAC_GROUP]);
  yield* oneOf(
    "roleRef.kind",
    roleRef.kind ?? "",
    metadata.namespace ? ["Role", "ClusterRole"] : ["ClusterRole"],
  );
  yield* present("roleRef.name", roleRef.name);
  yield* each("subjects", subjects, function* (at, { kind = "", apiGroup = "", name, namespace }) {
    yield* present(`${at}.name`, name);
    yield* oneOf(`${at}.kind`, kind, SUBJECT_KINDS);
    const group = kind === "ServiceAccount" ? "" : RBAC_GROUP;
    if (kind === "ServiceAccount") yield* formatted(`${at}.name`, name || undefined, dnsSubdomain);
    if (SUBJECT_KINDS.includes(kind) && apiGroup !== group)
      yield unsupported(`${at}.apiGroup`, apiGroup, [group]);
    if (kind === "ServiceAccount" && !metadata.namespace) yield* present(`${at}.namespace`, namespace);
  });
  if (old && !sameJson(roleRef, old.roleRef)) yield invalid("roleRef", roleRef, "cannot change roleRef");
}

const subjectsColumn = (title: string, wanted: string): Column<Binding> =>
  wide(title, ({ subjects = [] }) =>
    subjects
      .filter(({ kind }) => kind === wanted)
      .map(({ name, namespace = "" }) => (wanted === "ServiceAccount" ? `${namespace}/${name}` : name))
      .join(", "),
  );

export const roleBindingRules: KindRules<Binding> = {
  allowsCreateOnUpdate: true,
  validateName: pathSegmentName,
  setDefaults(binding) {
    binding.roleRef = { ...binding.roleRef, apiGroup: binding.roleRef?.apiGroup || RBAC_GROUP };
    for (const subject of binding.subjects ?? []) {
      if (subject.kind === "User" || subject.kind === "Group") subject.apiGroup ||= RBAC_GROUP;
    }
  },
  validate: (binding, old) => [...checkBinding(binding, old)],
  columns: table(
    text("Role", ({ roleRef }) => `${roleRef.kind}/${roleRef.name}`),
    subjectsColumn("Users", "User"),
    subjectsColumn("Groups", "Group"),
    subjectsColumn("ServiceAccounts", "ServiceAccount"),
  ),
};
