// The resources of role-based access control.
import { defineResource } from "./resources.ts";
import type { ClusterRole, ClusterRoleBinding, Role, RoleBinding } from "./types.ts";

export const RBAC_GROUP = "rbac.authorization.k8s.io";
const API_VERSION = `${RBAC_GROUP}/v1`;

export const roles = defineResource<Role>(API_VERSION, "Role", "roles");
export const roleBindings = defineResource<RoleBinding>(API_VERSION, "RoleBinding", "rolebindings");
export const clusterRoles = defineResource<ClusterRole>(
  API_VERSION,
  "ClusterRole",
  "clusterroles",
  "Cluster",
);
export const clusterRoleBindings = defineResource<ClusterRoleBinding>(
  API_VERSION,
  "ClusterRoleBinding",
  "clusterrolebindings",
  "Cluster",
);
