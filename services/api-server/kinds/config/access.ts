// ServiceAccounts and the RBAC kinds, which are stored so that whole charts install.
// Upstream: pkg/apis/rbac/validation/validation.go and pkg/apis/rbac/v1/defaults.go.
import { sameJson } from "#kube/meta";
import type { ClusterRole, ClusterRoleBinding, RoleBinding, ServiceAccount } from "#kube/types";
import { invalid, required } from "../../errors/field-errors.ts";
import type { Column, KindRules } from "../kind-rules.ts";
import { createdAtColumn, nameColumn, table, text, wide } from "../printing.ts";
import { each, oneOf, present, type Errors } from "../validation/fields.ts";
import { pathSegmentName } from "../validation/formats.ts";

type Binding = RoleBinding | ClusterRoleBinding;

const NO_ACCESS_CONTROL = "every request with the cluster's credential is allowed";
const RBAC_GROUP = "rbac.authorization.k8s.io";

export const serviceAccountRules: KindRules<ServiceAccount> = {
  returnsDeletedObject: true,
  columns: table(text("Secrets", ({ secrets }) => secrets?.length ?? 0)),
};

const checkRules = ({ rules }: ClusterRole): Errors =>
  each("rules", rules, function* (at, { verbs, apiGroups, resources, nonResourceURLs }) {
    if (!verbs?.length) yield required(`${at}.verbs`, "verbs must contain at least one value");
    if (nonResourceURLs?.length) return;
    if (!apiGroups?.length)
      yield required(`${at}.apiGroups`, "resource rules must supply at least one api group");
    if (!resources?.length)
      yield required(`${at}.resources`, "resource rules must supply at least one resource");
  });

export const roleRules: KindRules<ClusterRole> = {
  noEffect: NO_ACCESS_CONTROL,
  allowsCreateOnUpdate: true,
  validateName: pathSegmentName,
  validate: (role) => [...checkRules(role)],
  columns: [nameColumn, createdAtColumn],
};

function* checkBinding({ metadata, roleRef, subjects }: Binding, old: Binding | undefined): Errors {
  yield* oneOf(
    "roleRef.kind",
    roleRef.kind ?? "",
    metadata.namespace ? ["Role", "ClusterRole"] : ["ClusterRole"],
  );
  yield* present("roleRef.name", roleRef.name);
  yield* each("subjects", subjects, function* (at, { kind = "", name, namespace }) {
    yield* present(`${at}.name`, name);
    yield* oneOf(`${at}.kind`, kind, ["ServiceAccount", "User", "Group"]);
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
  noEffect: NO_ACCESS_CONTROL,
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
