// Upstream: pkg/registry/authentication/{tokenreview,selfsubjectreview}.
import type { TokenReviewSpec } from "#kube/types";
import type { AccessControl } from "../auth/access-control.ts";
import type { Review } from "../core/request.ts";
import { badRequest, joinProblems } from "../errors/api-errors.ts";
import { ISSUER } from "../service-accounts/claims.ts";
import type { ServiceAccountTokens } from "../service-accounts/tokens.ts";
import { reviewOf } from "./review-of.ts";

export const selfSubjectReview: Review = reviewOf((_spec, { user }) => ({ userInfo: user }));

export const tokenReview = (access: AccessControl, tokens: ServiceAccountTokens): Review =>
  reviewOf<TokenReviewSpec>(async ({ token, audiences = [] }) => {
    if (!token) throw badRequest("token is required for TokenReview in authentication");
    const wanted = audiences.length > 0 ? audiences : [ISSUER];
    const check = tokens.check(token, wanted);
    if (check && "user" in check) return { authenticated: true, ...check };
    // Any other token, such as the kubeconfig's, is good only for the API server itself.
    const isForApi = !check && wanted.includes(ISSUER);
    const user = isForApi && (await access.authenticate({ type: "bearer", token }).catch(() => undefined));
    if (user) return { authenticated: true, user, audiences: [ISSUER] };
    return { user: {}, error: joinProblems(["invalid bearer token", ...(check ? [check.problem] : [])]) };
  });
