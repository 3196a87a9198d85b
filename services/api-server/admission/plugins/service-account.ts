// Upstream: plugin/pkg/admission/serviceaccount/admission.go.
import type { Random } from "#base/random";
import { allContainers } from "#kube/pods";
import { pods, serviceAccounts } from "#kube/resources";
import type { Container, Mutable, Pod, PodSpec, Volume } from "#kube/types";
import { ROOT_CA_NAME, TOKEN_PATH } from "#kube/well-known";
import { generateName } from "../../kinds/generate-name.ts";
import { DEFAULT_FILE_MODE } from "../../kinds/pods/defaults.ts";
import { isWriteOf, refusal, type AdmissionPlugin, type ObjectAttributes } from "../plugin.ts";

const TOKEN_VOLUME_PREFIX = "kube-api-access-";

function tokenVolume(random: Random): Mutable<Volume> {
  const namespace = { path: "namespace", fieldRef: { apiVersion: "v1", fieldPath: "metadata.namespace" } };
  const sources = [
    { serviceAccountToken: { expirationSeconds: 3607, path: "token" } },
    { configMap: { name: ROOT_CA_NAME, items: [{ key: "ca.crt", path: "ca.crt" }] } },
    { downwardAPI: { items: [namespace] } },
  ];
  return {
    name: generateName(TOKEN_VOLUME_PREFIX, random),
    projected: { defaultMode: DEFAULT_FILE_MODE, sources },
  };
}

function mountToken(spec: Mutable<PodSpec>, random: Random): void {
  const lacking = (allContainers(spec) as Mutable<Container>[]).filter(
    ({ volumeMounts }) => !volumeMounts?.some(({ mountPath }) => mountPath === TOKEN_PATH),
  );
  if (lacking.length === 0) return;
  let volume = spec.volumes?.find(({ name }) => name?.startsWith(TOKEN_VOLUME_PREFIX));
  if (!volume) {
    volume = tokenVolume(random);
    (spec.volumes ??= []).push(volume);
  }
  for (const container of lacking) {
    (container.volumeMounts ??= []).push({ name: volume.name, readOnly: true, mountPath: TOKEN_PATH });
  }
}

/** Gives a new pod its service account, with that account's token volume and image pull secrets. */
export const serviceAccount: AdmissionPlugin<ObjectAttributes<Pod>> = {
  name: "ServiceAccount",
  handles: (attributes) => isWriteOf(attributes, pods, "CREATE"),
  mutate(attributes) {
    const { object, namespace, context } = attributes;
    const { spec } = object;
    const name = spec.serviceAccountName || "default";
    spec.serviceAccountName = name;
    spec.serviceAccount = name;
    const account = context.get(serviceAccounts, namespace, name);
    // A controller creates `default`, and a pod may arrive before it has.
    if (!account && name !== "default") {
      const lookup = `error looking up service account ${namespace}/${name}`;
      throw refusal(attributes, `${lookup}: serviceaccount "${name}" not found`);
    }
    if (spec.automountServiceAccountToken ?? account?.automountServiceAccountToken ?? true) {
      mountToken(spec, context.random);
    }
    if (account?.imagePullSecrets && !spec.imagePullSecrets?.length) {
      spec.imagePullSecrets = account.imagePullSecrets.map((secret) => ({ ...secret }));
    }
  },
};
