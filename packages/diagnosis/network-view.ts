import { parseCertificate } from "#ingress/certificates";
import { planRouting, type Routing } from "#ingress/routing";
import { keyOf } from "#kube/meta";
import { isPodActive } from "#kube/pods";
import { hasLabels } from "#kube/selectors";
import type { KubeObject, Labels, NetworkPolicy, Pod, Service, ServicePort } from "#kube/types";
import { ingressIdentityOf, type IngressIdentity } from "#network-policy/ingress-identity";
import { partyOfPod, type Party } from "#network-policy/parties";
import { blocksOf, type Block, type PolicySet } from "#network-policy/policies";
import type { NetworkSnapshot } from "./snapshot.ts";

const byKey = <T extends KubeObject>(objects: readonly T[]): Map<string, T> =>
  new Map(objects.map((object) => [keyOf(object), object]));

/** A connection through a Service's port that policies block, at one of its pods. */
export interface BlockedPod {
  readonly pod: Pod;
  /** The pod's port. */
  readonly number: number;
  readonly blocks: readonly Block[];
}

/** The routes and the policies of a snapshot, worked out as the cluster's components work them out. */
export class NetworkView implements PolicySet {
  readonly policies: readonly NetworkPolicy[];
  readonly routing: Routing;
  readonly controller: IngressIdentity;
  readonly pods: readonly Pod[];
  readonly services: ReadonlyMap<string, Service>;
  readonly namespaceLabels: (name: string) => Labels | undefined;

  constructor(readonly snapshot: NetworkSnapshot) {
    const [namespaces, secrets] = [byKey(snapshot.namespaces), byKey(snapshot.secrets)];
    this.policies = snapshot.networkPolicies;
    this.pods = snapshot.pods.filter(isPodActive);
    this.services = byKey(snapshot.services);
    this.namespaceLabels = (name) => namespaces.get(name)?.metadata.labels;
    this.controller = ingressIdentityOf(snapshot, snapshot.settings);
    this.routing = planRouting(snapshot, {
      settings: snapshot.settings,
      grants: snapshot.referenceGrants,
      namespaceLabels: this.namespaceLabels,
      service: (key) => this.services.get(key),
      certificateFault: (key) => parseCertificate(secrets.get(key)).fault,
    });
  }

  podsBehind({ metadata: { namespace }, spec: { selector } }: Service): Pod[] {
    return this.pods.filter(
      ({ metadata }) => selector && metadata.namespace === namespace && hasLabels(selector, metadata.labels),
    );
  }

  /** The pods of a Service that a client cannot reach through one of its ports. */
  blockedPods(
    client: Party,
    service: Service,
    { port, targetPort = port, protocol = "TCP" }: ServicePort,
  ): BlockedPod[] {
    return this.podsBehind(service).flatMap((pod) => {
      const server = partyOfPod(pod);
      const number =
        typeof targetPort === "number"
          ? targetPort
          : server.ports?.find(({ name }) => name === targetPort)?.containerPort;
      if (number === undefined) return [];
      const blocks = blocksOf({ client, server, port: { protocol, number } }, this);
      return blocks.length > 0 ? [{ pod, number, blocks }] : [];
    });
  }
}
