// Answers a registry's WWW-Authenticate, by the token protocol of distribution/distribution (docs/content/spec/auth).
import type { Password } from "#protocol/messages/real-images";
import { routeOf } from "#toolbox/http-request";
import type { Credential } from "../credentials.ts";
import { isLoopback, jsonBodyOf, RegistryError, send, statusError, type Answer } from "./http.ts";

const MAX_TOKEN_BYTES = 2 ** 20;
const CHALLENGE_PART = /([\w.-]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g;

/** The challenges of a header, by their schemes in lower case, each with its parameters. */
export function parseChallenges(header: string): Map<string, Map<string, string>> {
  const challenges = new Map<string, Map<string, string>>();
  let parameters = new Map<string, string>();
  for (const [, name = "", quoted, bare] of header.matchAll(CHALLENGE_PART)) {
    const value = quoted?.replace(/\\(.)/g, "$1") ?? bare;
    if (value === undefined) challenges.set(name.toLowerCase(), (parameters = new Map<string, string>()));
    else parameters.set(name.toLowerCase(), value);
  }
  return challenges;
}

const basic = ({ username, password }: Password): string =>
  `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;

/** The error for a registry that refuses, worded as containerd words it. */
export const accessDenied = (cause: string): RegistryError =>
  new RegistryError(
    "denied",
    `pull access denied, repository does not exist or may require authorization: ${cause}`,
  );

function realmOf(text: string, registry: URL): URL {
  const realm = URL.canParse(text) ? new URL(text) : undefined;
  if (!realm || !/^https?:$/.test(realm.protocol))
    throw new RegistryError("other", `the registry's token realm ${JSON.stringify(text)} is not a URL`);
  if (
    realm.protocol === "http:" &&
    registry.protocol === "https:" &&
    !(isLoopback(realm) && isLoopback(registry))
  )
    throw new RegistryError("other", `the registry's token realm ${routeOf(realm)} is not HTTPS`);
  return realm;
}

function requestToken(realm: URL, query: Record<string, string>, credential?: Credential): Promise<Answer> {
  if (credential && "identityToken" in credential) {
    const grant = {
      grant_type: "refresh_token",
      refresh_token: credential.identityToken,
      client_id: "kubedrill",
    };
    const body = new URLSearchParams({ ...query, ...grant }).toString();
    return send(realm, {
      method: "POST",
      headers: { "content-type": "application/x-www-form-urlencoded" },
      body,
    });
  }
  const url = new URL(realm);
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
  return send(url, { authorization: credential && "password" in credential ? basic(credential) : undefined });
}

/** The Authorization header that a 401 asks for. `repository` is the path of the image in the registry. */
export async function authorizationFor(
  { url, message }: Answer,
  repository: string,
  credential: Credential | undefined,
): Promise<string> {
  if (credential && "registryToken" in credential) return `Bearer ${credential.registryToken}`;
  const bearer = parseChallenges(message.headers["www-authenticate"] ?? "").get("bearer");
  if (!bearer) {
    if (credential && "password" in credential) return basic(credential);
    throw accessDenied("authorization failed: no basic auth credentials");
  }

  // The challenge's own scope comes first, as a mirror or public.ecr.aws names another than the image's.
  const service = bearer.get("service");
  const query = {
    ...(service && { service }),
    scope: bearer.get("scope") || `repository:${repository}:pull`,
  };
  const answer = await requestToken(realmOf(bearer.get("realm") ?? "", url), query, credential);
  if (answer.status !== 200) {
    const { kind, message: cause, retryAfter } = await statusError(answer);
    const text = `failed to authorize: failed to fetch ${credential ? "oauth" : "anonymous"} token: ${cause}`;
    throw new RegistryError(kind === "transient" ? kind : "denied", text, retryAfter);
  }
  const body = await jsonBodyOf(answer, MAX_TOKEN_BYTES);
  const token = [body.token, body.access_token].find(
    (each) => typeof each === "string" && /^[!-~]+$/.test(each),
  );
  if (typeof token === "string") return `Bearer ${token}`;
  throw new RegistryError("other", `failed to authorize: ${routeOf(answer.url)} gave no token`);
}
