import type { SecureContext } from "node:tls";
import type { Informer } from "#component/informer";
import type { Informers } from "#component/informers";
import { resolveImage } from "#images/resolve";
import { parseCertificate } from "#ingress/certificates";
import { isControllerPod } from "#ingress/classes";
import { gatewayClasses, gateways, httpRoutes, referenceGrants } from "#kube/gateway";
import * as resources from "#kube/resources";
import type { Resource } from "#kube/resources";
import type { KubeObject, Pod, Secret } from "#kube/types";
import type { ClusterConfig } from "#protocol/settings/cluster-config";
import { planCluster, type ClusterPlan } from "./cluster-plan.ts";

const { ingresses, ingressClasses, namespaces, pods, secrets, services } = resources;

/** The resources of which every change can alter the plan. */
const PLANNED: readonly Resource[] = [
  ingresses,
  ingressClasses,
  gateways,
  gatewayClasses,
  httpRoutes,
  referenceGrants,
  namespaces,
  secrets,
  services,
];

/** The objects that the controller follows, and the plan that they give. */
export class WatchedObjects {
  readonly pods: Informer<Pod>;
  private readonly certificates = new WeakMap<Secret, ReturnType<typeof parseCertificate>>();
  private current: ClusterPlan | undefined;
  private listener: (storedAtMs?: number) => void = () => {};

  constructor(
    private readonly informers: Informers,
    private readonly cluster: ClusterConfig,
  ) {
    for (const resource of PLANNED)
      informers.of(resource).onChange(({ storedAtMs }) => this.changed(storedAtMs));
    this.pods = informers.of(pods);
    this.pods.onChange(({ before, after, storedAtMs }) => {
      const isController = (pod: Pod | undefined): boolean =>
        pod !== undefined && (this.current?.classes.some((each) => isControllerPod(each, pod)) ?? false);
      if (isController(before) || isController(after)) this.changed(storedAtMs);
    });
  }

  /** Sets the listener, and calls it at once. */
  onChange(listener: (storedAtMs?: number) => void): void {
    this.listener = listener;
    listener();
  }

  /** Resolves once the caches hold every write committed before the call. */
  async refresh(): Promise<void> {
    await Promise.all([...PLANNED, pods].map(({ id }) => this.informers.refresh(id)));
  }

  plan(): ClusterPlan {
    const { informers, cluster } = this;
    const list = <T extends KubeObject>(resource: Resource<T>): T[] => informers.of(resource).list();
    return (this.current ??= planCluster(
      {
        ingresses: list(ingresses),
        ingressClasses: list(ingressClasses),
        gateways: list(gateways),
        gatewayClasses: list(gatewayClasses),
        httpRoutes: list(httpRoutes),
        pods: this.pods.list(),
        services: list(services),
      },
      {
        settings: cluster.ingress,
        grants: list(referenceGrants),
        service: (key) => informers.of(services).get(key),
        namespaceLabels: (name) => informers.of(namespaces).get(name)?.metadata.labels,
        certificateFault: (key) => this.certificateOf(key).fault,
        runsOwnProgram: (image) => !["stand-in", "missing"].includes(resolveImage(image, cluster).type),
      },
    ));
  }

  secureContextOf(key: string): SecureContext | undefined {
    return this.certificateOf(key).context;
  }

  private certificateOf(key: string): ReturnType<typeof parseCertificate> {
    const secret = this.informers.of(secrets).get(key);
    if (!secret) return parseCertificate(undefined);
    const parsed = this.certificates.get(secret) ?? parseCertificate(secret);
    this.certificates.set(secret, parsed);
    return parsed;
  }

  private changed(storedAtMs: number | undefined): void {
    this.current = undefined;
    this.listener(storedAtMs);
  }
}
