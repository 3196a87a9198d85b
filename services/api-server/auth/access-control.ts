import { ApiError } from "#kube/api-error";
import type { Authenticator, Credentials } from "./authenticators.ts";
import { ruleResourceOf, type Authorizer, type RequestAttributes } from "./authorizers.ts";
import type { UserInfo } from "./user.ts";

export const unauthorized = (): ApiError => new ApiError(401, "Unauthorized", "Unauthorized");

export interface AccessDecision {
  readonly allowed: boolean;
  /** The authorizer's explanation, which may be empty. */
  readonly reason: string;
}

/** Worded as in staging/src/k8s.io/apiserver/pkg/endpoints/handlers/responsewriters/errors.go. */
function denial(attributes: RequestAttributes, reason: string): ApiError {
  const cannot = `User ${JSON.stringify(attributes.user.username)} cannot ${attributes.verb}`;
  const because = reason && `: ${reason}`;
  if ("path" in attributes) {
    return new ApiError(403, "Forbidden", `forbidden: ${cannot} path "${attributes.path}"${because}`, {});
  }
  const { group, resource, namespace, name } = attributes;
  const subject = `${resource}${group && `.${group}`}${name && ` "${name}"`}`;
  const scope = namespace ? `in the namespace "${namespace}"` : "at the cluster scope";
  const message = `${subject} is forbidden: ${cannot} resource "${ruleResourceOf(attributes)}" in API group "${group}" ${scope}${because}`;
  const details = { name: name || undefined, group: group || undefined, kind: resource };
  return new ApiError(403, "Forbidden", message, details);
}

/** Authentication and authorization: the first two steps of every request, over HTTP or from a component. */
export class AccessControl {
  constructor(
    private readonly authenticators: readonly Authenticator[],
    private readonly authorizers: readonly Authorizer[],
    /** Hears of each request that `authorize` refuses. */
    private readonly onDenied?: (attributes: RequestAttributes, message: string) => void,
  ) {}

  /** Returns the user from the first authenticator that recognises the credentials, or rejects with a 401. */
  async authenticate(credentials: Credentials): Promise<UserInfo> {
    for (const authenticator of this.authenticators) {
      const user = await authenticator.authenticate(credentials);
      if (user) return user;
    }
    throw unauthorized();
  }

  /** Answers whether a request would be allowed. The first authorizer that has an opinion decides. */
  async decide(attributes: RequestAttributes): Promise<AccessDecision> {
    let lastReason = "";
    for (const authorizer of this.authorizers) {
      const answer = authorizer.authorize(attributes);
      const { verdict, reason = "" } = answer instanceof Promise ? await answer : answer;
      if (verdict !== "NoOpinion") return { allowed: verdict === "Allow", reason };
      lastReason = reason || lastReason;
    }
    return { allowed: false, reason: lastReason };
  }

  /** Rejects with a 403 unless the request is allowed. */
  async authorize(attributes: RequestAttributes): Promise<void> {
    const { allowed, reason } = await this.decide(attributes);
    if (allowed) return;
    const error = denial(attributes, reason);
    this.onDenied?.(attributes, error.message);
    throw error;
  }
}
