import { tokenMatches } from "#base/tokens";
import type { AuthService } from "#proto/etcd";
import { RpcCode, RpcError } from "#transport/rpc";
import type { Handlers } from "#transport/rpc-server";

/**
 * Implements the sign-in by which etcd's clients get their token. The one user is root, and the token is its
 * password too.
 */
export const authHandlers = (token: string): Handlers<typeof AuthService> => ({
  authenticate({ name, password }) {
    if (name === "root" && tokenMatches(password, token)) return { token };
    throw new RpcError(
      RpcCode.INVALID_ARGUMENT,
      "etcdserver: authentication failed, invalid user ID or password",
    );
  },
});
