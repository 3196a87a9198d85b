// Finds a pod's Prometheus page, and decides which addresses a scrape may connect to.
import { keyFor } from "#kube/meta";
import { isPodFinished, longRunningContainers } from "#kube/pods";
import { pods, services } from "#kube/resources";
import type { Pod, Service } from "#kube/types";
import { loopbackPortsOf } from "#pod-network/loopback-ports";
import type { PodAttachment, PodNetwork } from "#pod-network/pod-network";
import { CLUSTER_DOMAIN, isPodIp, LOOPBACK_IP, portOfUrl, type Address } from "#protocol/names/network";
import { nodeKindOfPodIp } from "#protocol/settings/node-kinds";
import type { ObjectReader } from "./described-objects.ts";

export interface ScrapeNetwork {
  readonly objects: ObjectReader;
  readonly podNetwork: PodNetwork;
  /** The address to connect from, if not the API server's. */
  readonly localAddress?: string;
}

export const SCRAPE_ANNOTATION = "prometheus.io/scrape";

export const asksForScraping = ({ metadata, status }: Pod): boolean =>
  metadata.annotations?.[SCRAPE_ANNOTATION] === "true" && status.phase === "Running";

/** Returns the URL that the pod's annotations give for its page. Throws if they are invalid. */
export function scrapeUrlOf({ metadata, spec, status }: Pod): URL {
  const setting = (name: string): string | undefined => metadata.annotations?.[`prometheus.io/${name}`];
  const declared = longRunningContainers(spec)
    .flatMap(({ ports = [] }) => ports)
    .find(({ protocol = "TCP" }) => protocol === "TCP");
  const portText = setting("port") ?? String(declared?.containerPort ?? 80);
  const port = /^\d{1,5}$/.test(portText) ? Number(portText) : 0;
  if (port < 1 || port > 65_535)
    throw new Error(`prometheus.io/port is ${JSON.stringify(portText)}, not a port number`);

  if (!status.podIP) throw new Error("it has no IP");

  const scheme = setting("scheme") === "https" ? "https" : "http";
  const path = encodeURI((setting("path") ?? "/metrics").replace(/^\/?/, "/"));
  return new URL(`${scheme}://${status.podIP}:${port}${path}`);
}

const attachmentOf = ({ metadata, status }: Pod): PodAttachment => ({
  ip: status.podIP ?? "",
  loopbackPorts: loopbackPortsOf(metadata),
});

function podAddress(pod: Pod, port: number, podNetwork: PodNetwork): Address {
  const attachment = attachmentOf(pod);
  const kind = nodeKindOfPodIp(attachment.ip);
  if (!kind.runsPrograms) throw new Error(`it is ${kind.name}, and runs no program`);
  const address = podNetwork.podAddress(attachment, port);
  if (address) return address;
  if (!isPodIp(attachment.ip)) throw new Error(`${attachment.ip} is not an address that a pod can have`);
  throw new Error(`without namespaces, port ${port} must be among a container's ports`);
}

function serviceNamed(host: string, { metadata }: Pod, objects: ObjectReader): Service | undefined {
  const [name = "", namespace = metadata.namespace, ...rest] = host.replace(/\.$/, "").split(".");
  const isClusterName = ["", "svc", `svc.${CLUSTER_DOMAIN}`].includes(rest.join("."));
  return isClusterName
    ? objects.get(services, keyFor({ namespace, name }))
    : objects.list(services, "").find(({ spec }) => spec.clusterIP === host);
}

function serviceAddress(service: Service, port: number, podNetwork: PodNetwork): Address {
  const { spec } = service;
  // The endpoints of a Service with no selector can be the user's own machine.
  if (!spec.selector || !spec.clusterIP || spec.clusterIP === "None")
    throw new Error("only a Service with a selector and a ClusterIP is followed");
  const address = podNetwork.serviceAddress(service, port);
  if (!address) throw new Error(`the Service has no port ${port}`);
  return address;
}

/**
 * Returns the address to connect to for a URL, in a scrape of `scraped`. Throws unless the URL names a pod or a
 * Service. No name is sent to DNS.
 */
export function addressInCluster(url: URL, scraped: Pod, { objects, podNetwork }: ScrapeNetwork): Address {
  if (url.protocol !== "http:" && url.protocol !== "https:") throw new Error("it is not HTTP");
  const host = url.hostname;
  const port = portOfUrl(url);
  const isOwnIp = host === scraped.status.podIP;
  // A program that listens on a loopback port may name that port in its redirects.
  const isOwnLoopbackPort = podNetwork.listensOnLoopback(attachmentOf(scraped), port);
  if (isOwnLoopbackPort && (isOwnIp || host === LOOPBACK_IP || host === "localhost"))
    return { host: LOOPBACK_IP, port };

  const pod = isOwnIp
    ? scraped
    : objects.list(pods, "").find((each) => each.status.podIP === host && !isPodFinished(each));
  if (pod) return podAddress(pod, port, podNetwork);
  const service = serviceNamed(host, scraped, objects);
  if (service) return serviceAddress(service, port, podNetwork);
  throw new Error(`${host} is no pod or Service of this cluster, and nothing outside it is contacted`);
}
