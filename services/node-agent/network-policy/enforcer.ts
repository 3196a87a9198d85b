import type { ComponentDeps } from "#base/component-deps";
import { KeyedMutex } from "#base/keyed-mutex";
import type { Informers } from "#component/informers";
import { Mailbox } from "#component/mailbox";
import type { ObjectChange } from "#component/object-cache";
import { gatewayClasses, gateways } from "#kube/gateway";
import { keyOf, sameJson } from "#kube/meta";
import { ingressClasses, ingresses, namespaces, networkPolicies, pods, type Resource } from "#kube/resources";
import type { KubeObject, Pod } from "#kube/types";
import type { NetworkNamespace } from "#netfilter/network-namespace";
import { ingressIdentityOf } from "#network-policy/ingress-identity";
import { policyTableOf, replacementScripts, type PolicyTable } from "#network-policy/nft-table";
import { nodeRulesOf } from "#network-policy/node-rules";
import { isSubjectToPolicy } from "#network-policy/parties";
import type { IngressSettings } from "#protocol/settings/ingress";
import { addressedPods } from "./addressed-pods.ts";

const TABLE_PREFIX = "kubedrill-policy-";
/** What the rules depend on besides policies and pods. */
const CONTEXT: readonly Resource[] = [namespaces, ingresses, ingressClasses, gateways, gatewayClasses];

/** Puts NetworkPolicies in force for a pod before its containers start. */
export interface PodIsolation {
  /** Resolves once the node's rules know the pod at this address. */
  cover(pod: Pod, ip: string): Promise<void>;
}

export interface EnforcerDeps extends ComponentDeps {
  readonly node: string;
  readonly informers: Informers;
  readonly namespace: Pick<NetworkNamespace, "nft">;
  readonly ingress: IngressSettings;
  /** Whether an earlier agent may have left a table. */
  readonly isRestart: boolean;
}

const factsOf = (pod: Pod | undefined): unknown =>
  pod && isSubjectToPolicy(pod)
    ? [pod.metadata.labels, pod.status.podIP, pod.metadata.deletionTimestamp]
    : undefined;

/**
 * Keeps a node's nftables table in step with the NetworkPolicies, as a CNI plugin's agent does. The table outlives
 * this process, and stays as it is while the node is cut off. Until there is a policy, nothing else is watched.
 */
export class PolicyEnforcer implements PodIsolation {
  /** The addresses of this node's pods by UID, which it knows before their statuses show them. */
  private readonly localIps = new Map<string, string>();
  private readonly mutex = new KeyedMutex();
  private mailbox: Mailbox | undefined;
  private isWatchingAll = false;
  private isStale = false;
  private applied: PolicyTable | undefined;
  /** The tables that may exist. Undefined until those of an earlier agent have been listed. */
  private tables: string[] | undefined;

  /** The informers of policies and of the node's pods must have synced. */
  constructor(private readonly deps: EnforcerDeps) {
    const { informers, node, isRestart } = deps;
    informers
      .of(pods, { node })
      .onChange(({ after, object }) => after || this.localIps.delete(object.metadata.uid));
    informers.of(networkPolicies).onChange((change) => this.changed(change));
    if (isRestart) this.changed({});
    else this.tables = [];
  }

  async cover({ metadata }: Pod, ip: string): Promise<void> {
    this.localIps.set(metadata.uid, ip);
    // With no policy so far, there is nothing to wait for.
    if (!this.mailbox) return;
    this.isStale = true;
    await this.sync();
  }

  private changed({ storedAtMs }: Pick<ObjectChange<unknown>, "storedAtMs">): void {
    this.isStale = true;
    this.mailbox ??= new Mailbox({ name: "network-policy", handle: () => this.sync() }, this.deps);
    this.mailbox.add("all", storedAtMs);
  }

  private sync(): Promise<undefined> {
    return this.mutex.runExclusive(async () => {
      if (!this.isStale) return undefined;
      if (this.list(networkPolicies).length > 0) await this.watchAll();
      this.isStale = false;
      await this.apply(this.wantedTable()).catch((error: unknown) => {
        this.isStale = true;
        throw error;
      });
      return undefined;
    });
  }

  private async watchAll(): Promise<void> {
    const { informers } = this.deps;
    if (this.isWatchingAll) return;
    this.isWatchingAll = true;
    for (const resource of CONTEXT) informers.of(resource).onChange((change) => this.changed(change));
    informers.of(pods).onChange((change) => {
      if (!sameJson(factsOf(change.before), factsOf(change.after))) this.changed(change);
    });
    await informers.synced();
  }

  private list<T extends KubeObject>(resource: Resource<T>): T[] {
    return this.deps.informers.of(resource).list();
  }

  private wantedTable(): PolicyTable | undefined {
    const { informers, node, ingress: settings } = this.deps;
    const policies = this.list(networkPolicies).sort(
      (a, b) => Number(keyOf(a) > keyOf(b)) - Number(keyOf(a) < keyOf(b)),
    );
    if (policies.length === 0) return undefined;
    const all = this.list(pods);
    const { party: ingress } = ingressIdentityOf(
      {
        pods: all,
        ingresses: this.list(ingresses),
        ingressClasses: this.list(ingressClasses),
        gateways: this.list(gateways),
        gatewayClasses: this.list(gatewayClasses),
      },
      settings,
    );
    const remote = all.filter(({ spec }) => spec.nodeName !== node);
    return policyTableOf(
      nodeRulesOf({
        policies,
        ingress,
        pods: addressedPods(informers.of(pods, { node }).list(), this.localIps, remote),
        namespaceLabels: (name) => informers.of(namespaces).get(name)?.metadata.labels,
      }),
    );
  }

  private async apply(table: PolicyTable | undefined): Promise<void> {
    const { namespace, random } = this.deps;
    this.tables ??= (await namespace.nft("list tables ip"))
      .split(/\s+/)
      .filter((word) => word.startsWith(TABLE_PREFIX));
    const old = this.tables;
    if (sameJson(table, this.applied) && old.length === Number(table !== undefined)) return;
    const name = TABLE_PREFIX + random.uuid().slice(0, 8);
    // If a script fails, the next pass deletes what it left.
    this.tables = [...old, name];
    for (const script of replacementScripts(table, name, old)) await namespace.nft(script);
    this.tables = table ? [name] : [];
    this.applied = table;
  }
}
