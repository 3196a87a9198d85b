import type { RequestOptions } from "node:https";
import type { Isolation } from "#cluster/config";
import { loopbackPortsOf } from "#cluster/loopback-ports";
import { isHollowPodIp, LOOPBACK_IP } from "#cluster/network";
import { SCRAPER_USER_AGENT } from "#cluster/stand-in";
import { lastingContainers } from "#kube/pods";
import type { Pod } from "#kube/types";

export const SCRAPE_ANNOTATION = "prometheus.io/scrape";

export const asksForScraping = ({ metadata, status }: Pod): boolean =>
  metadata.annotations?.[SCRAPE_ANNOTATION] === "true" && status.phase === "Running";

/** Where the pod's annotations say its page is. Throws if they lead nowhere. */
export function scrapeRequestOf({ metadata, spec, status }: Pod, isolation: Isolation): RequestOptions {
  const setting = (name: string): string | undefined => metadata.annotations?.[`prometheus.io/${name}`];
  const declared = lastingContainers(spec)
    .flatMap(({ ports = [] }) => ports)
    .find(({ protocol = "TCP" }) => protocol === "TCP");
  const portText = setting("port") ?? String(declared?.containerPort ?? 80);
  const port = /^\d{1,5}$/.test(portText) ? Number(portText) : 0;
  if (port < 1 || port > 65_535)
    throw new Error(`prometheus.io/port is ${JSON.stringify(portText)}, not a port number`);

  if (isHollowPodIp(status.podIP ?? "")) throw new Error("it is hollow, and runs no program");
  // Without namespaces a pod's IP is only a name, and could be a real host's.
  const address =
    isolation === "namespaces"
      ? { host: status.podIP, port }
      : { host: LOOPBACK_IP, port: loopbackPortsOf(metadata).get(port) };
  if (!address.host) throw new Error("it has no IP");
  if (!address.port) throw new Error(`without namespaces, port ${port} must be among a container's ports`);
  return {
    ...address,
    protocol: setting("scheme") === "https" ? "https:" : "http:",
    // As for a probe: no certificate names a pod's IP.
    rejectUnauthorized: false,
    path: encodeURI((setting("path") ?? "/metrics").replace(/^\/?/, "/")),
    headers: { accept: "text/plain;version=0.0.4", "user-agent": SCRAPER_USER_AGENT },
  };
}
