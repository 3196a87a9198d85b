// Fills Secrets of the type `kubernetes.io/service-account-token`, and deletes those whose account is gone. In
// Kubernetes the controller manager does this; here the signing key stays in one process.
// Upstream: pkg/controller/serviceaccount/tokens_controller.go.
import type { ComponentDeps } from "#base/component-deps";
import { Mailbox } from "#component/mailbox";
import { keyFor, keyOf, sameJson } from "#kube/meta";
import { secrets, serviceAccounts } from "#kube/resources";
import type { KubeObject, Secret } from "#kube/types";
import { API_SERVER_USER } from "../auth/user.ts";
import type { Core } from "../core/core.ts";
import { legacyClaims } from "./claims.ts";
import type { ServiceAccountTokens } from "./tokens.ts";

const ACCOUNT_NAME = "kubernetes.io/service-account.name";
const ACCOUNT_UID = "kubernetes.io/service-account.uid";

/** Gives the key of a token Secret's account, and none for any other Secret. */
function accountKeysOf(object: KubeObject): string[] {
  const { type, metadata } = object as Secret;
  if (type !== "kubernetes.io/service-account-token") return [];
  return [keyFor({ namespace: metadata.namespace, name: metadata.annotations?.[ACCOUNT_NAME] ?? "" })];
}

export function fillTokenSecrets(
  { cache, registry, writes }: Core,
  tokens: ServiceAccountTokens,
  caCertificatePem: string,
  deps: ComponentDeps,
): void {
  async function reconcile(key: string): Promise<undefined> {
    const secret = tokens.lookup(secrets, key);
    const [accountKey] = secret ? accountKeysOf(secret) : [];
    if (!secret || !accountKey) return;
    const { metadata, data } = secret;
    const { namespace = "", name, resourceVersion, annotations } = metadata;
    const target = {
      user: API_SERVER_USER,
      resource: registry.require(secrets),
      namespace,
      name,
      subresource: "",
    };
    const account = tokens.lookup(serviceAccounts, accountKey);
    const { uid } = account?.metadata ?? {};
    if (!account || (annotations?.[ACCOUNT_UID] || uid) !== uid) {
      await writes.delete({ ...target, body: { preconditions: { resourceVersion } } });
      return;
    }
    const token = data?.token || btoa(tokens.key.sign(legacyClaims(account, name)));
    const body = {
      ...secret,
      metadata: { ...metadata, annotations: { ...annotations, [ACCOUNT_UID]: uid } },
      data: {
        ...data,
        "ca.crt": btoa(caCertificatePem),
        namespace: data?.namespace || btoa(namespace),
        token,
      },
    };
    if (!sameJson(body, secret)) await writes.update({ ...target, body });
  }

  const mailbox = new Mailbox({ name: "token-secrets", kind: "Secret", handle: reconcile }, deps);
  const stored = cache.collection(secrets.id);
  const enqueue = (secret: KubeObject): void => {
    if (accountKeysOf(secret).length > 0) mailbox.add(keyOf(secret));
  };
  stored.objectsIn({}).forEach(enqueue);
  stored.watch(({ entry }) => enqueue(entry.object));
  cache.collection(serviceAccounts.id).watch(({ entry, deleted }) => {
    if (deleted) stored.indexBy(accountKeysOf)(entry.key).forEach(enqueue);
  });
}
