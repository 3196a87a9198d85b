import { ApiError } from "#kube/api-error";
import type { Authenticator, Credentials } from "./authenticators.ts";
import type { Authorizer, RequestAttributes } from "./authorizers.ts";
import type { UserInfo } from "./user.ts";

export const unauthorized = (): ApiError => new ApiError(401, "Unauthorized", "Unauthorized");

/** Worded as in staging/src/k8s.io/apiserver/pkg/endpoints/handlers/responsewriters/errors.go. */
function denialMessage(attributes: RequestAttributes): string {
  const cannot = `User "${attributes.user.username}" cannot ${attributes.verb}`;
  if ("path" in attributes) return `forbidden: ${cannot} path "${attributes.path}"`;
  const { resourceId, subresource, namespace, name } = attributes;
  const [plural = "", ...groupParts] = resourceId.split(".");
  const subject = name ? `${resourceId} "${name}"` : resourceId;
  const resource = subresource ? `${plural}/${subresource}` : plural;
  const scope = namespace ? `in the namespace "${namespace}"` : "at the cluster scope";
  return `${subject} is forbidden: ${cannot} resource "${resource}" in API group "${groupParts.join(".")}" ${scope}`;
}

/** Authentication and authorization: the first two steps of every request, over HTTP or from a component. */
export class AccessControl {
  constructor(
    private readonly authenticators: readonly Authenticator[],
    private readonly authorizers: readonly Authorizer[],
  ) {}

  /** Returns the user from the first authenticator that recognises the credentials, or rejects with a 401. */
  async authenticate(credentials: Credentials): Promise<UserInfo> {
    for (const authenticator of this.authenticators) {
      const user = await authenticator.authenticate(credentials);
      if (user) return user;
    }
    throw unauthorized();
  }

  /** Rejects with a 403 unless the first authorizer that has an opinion allows the request. */
  async authorize(attributes: RequestAttributes): Promise<void> {
    for (const authorizer of this.authorizers) {
      const decision = await authorizer.authorize(attributes);
      if (decision === "Allow") return;
      if (decision === "Deny") break;
    }
    throw new ApiError(403, "Forbidden", denialMessage(attributes));
  }
}
