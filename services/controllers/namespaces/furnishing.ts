// What every namespace has, because manifests and tools count on it.
import { isTerminating, sameJson } from "#kube/meta";
import { configMaps, namespaces, serviceAccounts } from "#kube/resources";
import type { ConfigMap, Namespace, ServiceAccount } from "#kube/types";
import { ROOT_CA_NAME } from "#kube/well-known";
import { create, together, update, type Action } from "../shared/actions.ts";
import { NOTHING, reconcile, synced, type Context, type Decision } from "../shared/context.ts";

const ACCOUNT_NAME = "default";
const ROOT_CA_DATA = {
  "ca.crt": "This is not a certificate. Pods in kubedrill get no credentials for the Kubernetes API.\n",
};

export interface Furniture {
  readonly namespace: Namespace;
  readonly account?: ServiceAccount;
  readonly rootCa?: ConfigMap;
}

export function planFurnishing({ namespace: home, account, rootCa }: Furniture): Decision {
  if (isTerminating(home)) return NOTHING;
  const namespace = home.metadata.name;
  const actions: Action[] = [];
  if (!account) actions.push(create(serviceAccounts, { metadata: { namespace, name: ACCOUNT_NAME } }));
  if (!rootCa)
    actions.push(create(configMaps, { metadata: { namespace, name: ROOT_CA_NAME }, data: ROOT_CA_DATA }));
  else if (!sameJson(rootCa.data, ROOT_CA_DATA))
    actions.push(update(configMaps, { ...rootCa, data: ROOT_CA_DATA }));
  return { actions: together(actions) };
}

export async function startFurnishing(context: Context): Promise<void> {
  const { informers } = context;
  const [all, accounts, maps] = await synced(
    informers.of(namespaces),
    informers.of(serviceAccounts),
    informers.of(configMaps),
  );
  reconcile<Furniture>(context, {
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
      return namespace && { namespace, account, rootCa: maps.get({ namespace: key, name: ROOT_CA_NAME }) };
    },
    plan: planFurnishing,
  });
}
