// Which of a pod's pull Secrets apply to an image.
// Upstream: pkg/credentialprovider/keyring.go and pkg/credentialprovider/secrets/secrets.go.
import { isJsonObject } from "#kube/json";
import type { Secret } from "#kube/types";
import type { Password } from "#protocol/messages/real-images";
import { hostAndPathOfKey, passwordIn } from "./credentials.ts";
import { globMatches, parseImageName, registryAndPathOf } from "./image-name.ts";

/** Only a Secret that is still a manifest has `stringData`. */
function jsonAt({ data, stringData }: Secret, key: string): unknown {
  try {
    return JSON.parse(stringData?.[key] ?? Buffer.from(data?.[key] ?? "", "base64").toString());
  } catch {
    return undefined;
  }
}

/** A Secret's entries by registry. A Secret of any other type has none. */
function entriesOf(secret: Secret): [string, unknown][] {
  let entries: unknown;
  if (secret.type === "kubernetes.io/dockercfg") entries = jsonAt(secret, ".dockercfg");
  if (secret.type === "kubernetes.io/dockerconfigjson") {
    const config = jsonAt(secret, ".dockerconfigjson");
    entries = isJsonObject(config) ? config.auths : undefined;
  }
  return isJsonObject(entries) ? Object.entries(entries) : [];
}

/** A `*` stands for part of one label of the host's name, and never for a port. */
function hostMatches(pattern: string, host: string): boolean {
  const split = (text: string): [labels: string[], port: string] => [
    text.replace(/:\d+$/, "").split("."),
    /:\d+$/.exec(text)?.[0] ?? "",
  ];
  const [[patterns, wantedPort], [labels, port]] = [split(pattern), split(host)];
  return (
    wantedPort === port &&
    patterns.length === labels.length &&
    patterns.every((each, at) => globMatches(each, labels[at] ?? ""))
  );
}

/** The passwords to try for an image, the most specific first. */
export function passwordsFor(image: string, secrets: readonly Secret[]): Password[] {
  const [registry, repository] = registryAndPathOf(parseImageName(image));
  return secrets
    .flatMap(entriesOf)
    .flatMap(([key, entry]) => {
      const [host, path] = hostAndPathOfKey(key);
      const password = hostMatches(host, registry) && `/${repository}`.startsWith(path) && passwordIn(entry);
      return password ? [{ key: host + path.replace(/^\/$/, ""), password }] : [];
    })
    .sort((a, b) => Number(a.key < b.key) - Number(a.key > b.key))
    .map(({ password }) => password);
}
