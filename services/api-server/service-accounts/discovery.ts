// The OpenID Connect documents, from which any server can verify a token. Upstream: pkg/serviceaccount/openidmetadata.go.
import { IN_CLUSTER_API_ADDRESS, formatAddress } from "#protocol/names/network";
import { ISSUER } from "./claims.ts";
import { ALGORITHM } from "./signing-key.ts";
import type { ServiceAccountTokens } from "./tokens.ts";

const KEYS_PATH = "/openid/v1/jwks";

/** Returns the document at a path, if there is one. */
export function openIdDocument(
  path: string,
  tokens: ServiceAccountTokens,
): { readonly content: object; readonly mediaType: string } | undefined {
  if (path === KEYS_PATH)
    return { content: { keys: [tokens.key.jwk] }, mediaType: "application/jwk-set+json" };
  if (path !== "/.well-known/openid-configuration") return undefined;
  const content = {
    issuer: ISSUER,
    jwks_uri: `https://${formatAddress(IN_CLUSTER_API_ADDRESS)}${KEYS_PATH}`,
    response_types_supported: ["id_token"],
    subject_types_supported: ["public"],
    id_token_signing_alg_values_supported: [ALGORITHM],
  };
  return { content, mediaType: "application/json" };
}
