// Keeps the `default` ServiceAccount and the `kube-root-ca.crt` ConfigMap in every namespace.
// Upstream: pkg/controller/serviceaccount/serviceaccounts_controller.go and
// pkg/controller/certificates/rootcacertpublisher/publisher.go.
import { isTerminating, sameJson } from "#kube/meta";
import { configMaps, namespaces, serviceAccounts } from "#kube/resources";
import type { ConfigMap, Namespace, ServiceAccount } from "#kube/types";
import { ROOT_CA_NAME } from "#kube/well-known";
import { create, together, update, type Action } from "../shared/actions.ts";
import {
  NO_ACTIONS,
  startReconciler,
  synced,
  type ControllerContext,
  type ActionPlan,
} from "../shared/context.ts";

const ACCOUNT_NAME = "default";
const ROOT_CA_ANNOTATIONS = {
  "kubernetes.io/description": "Contains a CA bundle that can be used to verify the kube-apiserver.",
};

export interface NamespaceDefaults {
  readonly namespace: Namespace;
  readonly account?: ServiceAccount;
  readonly rootCa?: ConfigMap;
  readonly caCertificatePem: string;
}

export function planNamespaceDefaults(observed: NamespaceDefaults): ActionPlan {
  const { namespace: home, account, rootCa } = observed;
  if (isTerminating(home)) return NO_ACTIONS;
  const namespace = home.metadata.name;
  const data = { "ca.crt": observed.caCertificatePem };
  const actions: Action[] = [];
  if (!account) actions.push(create(serviceAccounts, { metadata: { namespace, name: ACCOUNT_NAME } }));
  if (!rootCa)
    actions.push(
      create(configMaps, {
        metadata: { namespace, name: ROOT_CA_NAME, annotations: ROOT_CA_ANNOTATIONS },
        data,
      }),
    );
  else if (!sameJson(rootCa.data, data)) actions.push(update(configMaps, { ...rootCa, data }));
  return { actions: together(actions) };
}

export async function startNamespaceDefaults(context: ControllerContext): Promise<void> {
  const { informers } = context;
  const { caCertificatePem } = context.launch;
  const [all, accounts, maps] = await synced(
    informers.of(namespaces),
    informers.of(serviceAccounts),
    informers.of(configMaps),
  );
  startReconciler<NamespaceDefaults>(context, {
    name: "namespace-defaults",
    watch(enqueue) {
      all.onChange(({ key, storedAtMs }) => enqueue(key, storedAtMs));
      for (const cache of [accounts, maps]) {
        cache.onChange(({ object: { metadata }, storedAtMs }) => {
          if ([ACCOUNT_NAME, ROOT_CA_NAME].includes(metadata.name))
            enqueue(metadata.namespace ?? "", storedAtMs);
        });
      }
    },
    observe(key) {
      const namespace = all.get(key);
      const account = accounts.get({ namespace: key, name: ACCOUNT_NAME });
      return (
        namespace && {
          namespace,
          account,
          caCertificatePem,
          rootCa: maps.get({ namespace: key, name: ROOT_CA_NAME }),
        }
      );
    },
    plan: planNamespaceDefaults,
  });
}
