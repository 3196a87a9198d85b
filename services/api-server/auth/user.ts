// Names follow staging/src/k8s.io/apiserver/pkg/authentication/user/user.go.

/** The identity of a caller, with the fields of `authentication.k8s.io/v1`. */
export interface UserInfo {
  readonly username: string;
  readonly uid?: string;
  readonly groups: readonly string[];
  readonly extra?: Readonly<Record<string, readonly string[]>>;
}

/** The group whose members may do anything. */
export const PRIVILEGED_GROUP = "system:masters";
export const AUTHENTICATED_GROUP = "system:authenticated";

/** The keys in `extra` of the pod that a service account's token is bound to. */
export const POD_NAME_KEY = "authentication.kubernetes.io/pod-name";
export const POD_UID_KEY = "authentication.kubernetes.io/pod-uid";

const PRIVILEGED_USER_GROUPS = [PRIVILEGED_GROUP, AUTHENTICATED_GROUP];

export const privilegedUser = (username: string): UserInfo => ({ username, groups: PRIVILEGED_USER_GROUPS });

export const isPrivileged = ({ groups }: UserInfo): boolean => groups.includes(PRIVILEGED_GROUP);

/** The owner of the cluster's kubeconfig. */
export const ADMIN_USER = privilegedUser("kubedrill-admin");

/** The user of the API server's own writes, such as the removal of an expired event. */
export const API_SERVER_USER = privilegedUser("system:apiserver");
