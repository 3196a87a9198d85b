// Names follow staging/src/k8s.io/apiserver/pkg/authentication/user/user.go.

/** The identity of a caller. */
export interface UserInfo {
  readonly username: string;
  readonly groups: readonly string[];
}

/** The group whose members may do anything. */
export const PRIVILEGED_GROUP = "system:masters";

const PRIVILEGED_USER_GROUPS = [PRIVILEGED_GROUP, "system:authenticated"];

export const privilegedUser = (username: string): UserInfo => ({ username, groups: PRIVILEGED_USER_GROUPS });

/** The owner of the cluster's kubeconfig. */
export const ADMIN_USER = privilegedUser("kubedrill-admin");

/** The user of the API server's own writes, such as the removal of an expired event. */
export const API_SERVER_USER = privilegedUser("system:apiserver");
