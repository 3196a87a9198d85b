// Assembles authentication, authorization and the reviews that ask about them.
import type { ClientDeps } from "#component/service-deps";
import { serviceAccounts } from "#kube/resources";
import type { ApiFault } from "#protocol/messages/api-access";
import type { ApiServerLaunch } from "#protocol/messages/launch";
import type { AdmissionPlugin } from "./admission/plugin.ts";
import { ApiFaults } from "./api-faults/api-faults.ts";
import { AccessControl } from "./auth/access-control.ts";
import { defaultAuthenticators, type Authenticator } from "./auth/authenticators.ts";
import { privilegedGroups, type Authorizer } from "./auth/authorizers.ts";
import { RefusalLog } from "./auth/refusal-log.ts";
import type { Core } from "./core/core.ts";
import type { Review } from "./core/request.ts";
import type { MaybePromise } from "./maybe-promise.ts";
import { rbacAuthorizer } from "./rbac/authorizer.ts";
import { defaultPolicyOnDemand } from "./rbac/default-policy.ts";
import { RuleResolver } from "./rbac/resolver.ts";
import { createOnUpdate, rbacEscalation } from "./rbac/write-checks.ts";
import { selfSubjectReview, tokenReview } from "./reviews/authentication.ts";
import { accessReview, rulesReview } from "./reviews/authorization.ts";
import { tokenRequest } from "./service-accounts/token-request.ts";
import { ServiceAccountTokens } from "./service-accounts/tokens.ts";
import type { WatchCache } from "./storage/watch-cache.ts";

export interface AccessDeps extends ClientDeps<ApiServerLaunch> {
  /** Tried before the default authenticators. */
  readonly extraAuthenticators?: readonly Authenticator[];
  /** Asked before the default authorizers. */
  readonly extraAuthorizers?: readonly Authorizer[];
}

export interface AccessParts {
  readonly access: AccessControl;
  readonly tokens: ServiceAccountTokens;
  readonly faults: ApiFaults;
  /** The checks of a write that come before every other plugin's validation. */
  readonly writeChecks: readonly AdmissionPlugin[];
  readonly reviews: ReadonlyMap<string, Review>;
  readonly storeDefaultPolicy: () => MaybePromise<void>;
}

/** `coreOf` is not called before the first request. */
export function createAccess(cache: WatchCache, coreOf: () => Core, deps: AccessDeps): AccessParts {
  const { launch, clock, extraAuthenticators = [], extraAuthorizers = [] } = deps;
  const tokens = new ServiceAccountTokens(launch.pki.serviceAccountKeyPem, cache, clock);
  const resolver = new RuleResolver(cache);
  const storeDefaultPolicy = defaultPolicyOnDemand(coreOf);
  const refusals = new RefusalLog(clock);
  const access = new AccessControl(
    [...extraAuthenticators, ...defaultAuthenticators(launch.https.token), tokens.authenticator],
    [...extraAuthorizers, privilegedGroups, rbacAuthorizer(resolver, storeDefaultPolicy)],
    (request, message) => refusals.record(request, message),
  );
  const faults = new ApiFaults(deps);
  deps.onLink(({ apiFaultsJson = "[]" }) => faults.set(JSON.parse(apiFaultsJson) as ApiFault[]));
  deps.handle({
    takeApiFaultHits: () => faults.takeHits(),
    listRefusals: () => refusals.list(async (request) => (await access.decide(request)).allowed),
    listServiceAccounts: (namespace) =>
      cache
        .collection(serviceAccounts.id)
        .objectsIn({ namespace })
        .map(({ metadata }) => metadata.name),
  });
  const reviews = new Map([
    ["serviceaccounts/token", tokenRequest(tokens, deps)],
    ["tokenreviews.authentication.k8s.io", tokenReview(access, tokens)],
    ["selfsubjectreviews.authentication.k8s.io", selfSubjectReview],
    ["subjectaccessreviews.authorization.k8s.io", accessReview(access, "spec")],
    ["localsubjectaccessreviews.authorization.k8s.io", accessReview(access, "spec")],
    ["selfsubjectaccessreviews.authorization.k8s.io", accessReview(access, "self")],
    ["selfsubjectrulesreviews.authorization.k8s.io", rulesReview(resolver)],
  ]);
  const writeChecks = [rbacEscalation(access, resolver), createOnUpdate(access)];
  return { access, tokens, faults, writeChecks, reviews, storeDefaultPolicy };
}
