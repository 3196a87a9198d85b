// Credentials for registries, as Docker's config.json and Kubernetes' pull Secrets hold them.
import { isJsonObject } from "#kube/json";
import type { Password } from "#protocol/messages/real-images";
import { DEFAULT_REGISTRY } from "./image-name.ts";

/** An identity token is exchanged for a bearer token, and a registry token is one already. */
export type Credential = Password | { readonly identityToken: string } | { readonly registryToken: string };

const DOCKER_HUB_HOSTS = ["index.docker.io", "registry-1.docker.io", "registry.hub.docker.com"];

/** The one name of a registry that has several. */
export const canonicalHost = (host: string): string =>
  DOCKER_HUB_HOSTS.includes(host) ? DEFAULT_REGISTRY : host;

/** Splits a key of `auths`, such as `https://index.docker.io/v1/` or `example.com/team`. A path starts with "/". */
export function hostAndPathOfKey(key: string): [host: string, path: string] {
  const [, host = "", path = ""] = /^(?:https?:\/\/)?([^/]*)(.*)$/s.exec(key) ?? [];
  return [canonicalHost(host), path.replace(/^\/v[12]\//, "/")];
}

/** The user and password of an entry of `auths`. Its `auth`, which is both in base64, wins. */
export function passwordIn(entry: unknown): Password | undefined {
  if (!isJsonObject(entry)) return undefined;
  const { auth, username, password } = entry;
  if (typeof auth === "string" && auth !== "") {
    const [, user, secret = ""] = /^([^:]*):(.*)$/s.exec(Buffer.from(auth, "base64").toString()) ?? [];
    return user === undefined ? undefined : { username: user, password: secret };
  }
  return typeof username === "string" && typeof password === "string" && username + password !== ""
    ? { username, password }
    : undefined;
}
