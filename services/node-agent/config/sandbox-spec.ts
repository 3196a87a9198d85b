import { hostPortsOf } from "#kube/pods";
import type { Pod } from "#kube/types";
import { PortProtocol, type PortMappingInit, type SandboxSpecInit } from "#proto/node";
import { CLUSTER_DNS_IP, CLUSTER_DOMAIN } from "#protocol/names/network";
import { ConfigError } from "./config-lookup.ts";
import { idsOf } from "./security-context.ts";
import { sysctlsOf } from "./sysctls.ts";

const MAX_HOSTNAME_LENGTH = 63;
const MAX_KERNEL_HOSTNAME_LENGTH = 64;
const MAX_NAMESERVERS = 3;
const MAX_SEARCH_DOMAINS = 32;

/** Builds the runtime's description of a pod's sandbox, like `pkg/kubelet/kuberuntime/kuberuntime_sandbox.go`. */
export function sandboxSpecOf(pod: Pod): SandboxSpecInit {
  const { uid, namespace, name } = pod.metadata;
  const { hostNetwork, hostAliases = [] } = pod.spec;
  return {
    podUid: uid,
    namespace,
    name,
    ...hostnamesOf(pod),
    hostNetwork,
    sharesProcesses: pod.spec.shareProcessNamespace,
    sysctls: sysctlsOf(pod.spec),
    ids: idsOf(pod.spec),
    portMappings: hostNetwork ? [] : portMappingsOf(pod),
    resolvConf: resolvConfOf(pod),
    extraHosts: hostAliases.map(({ ip, hostnames = [] }) => `${[ip, ...hostnames].join("\t")}\n`).join(""),
  };
}

const portMappingsOf = ({ spec }: Pod): PortMappingInit[] =>
  hostPortsOf(spec)
    .filter(({ protocol }) => protocol !== "SCTP")
    .map(({ hostIP, hostPort, containerPort, protocol }) => ({
      hostIp: hostIP,
      hostPort,
      containerPort,
      protocol: protocol === "UDP" ? PortProtocol.UDP : PortProtocol.TCP,
    }));

function hostnamesOf({ metadata, spec }: Pod): Pick<SandboxSpecInit, "hostname" | "fullHostname"> {
  if (spec.hostNetwork) return { hostname: spec.nodeName };
  const short = (spec.hostname || metadata.name).slice(0, MAX_HOSTNAME_LENGTH).replace(/[-.]+$/, "");
  if (!spec.subdomain) return { hostname: short };
  const fullHostname = `${short}.${spec.subdomain}.${metadata.namespace}.svc.${CLUSTER_DOMAIN}`;
  if (!spec.setHostnameAsFQDN) return { hostname: short, fullHostname };
  if (fullHostname.length <= MAX_KERNEL_HOSTNAME_LENGTH) return { hostname: fullHostname, fullHostname };
  throw new ConfigError(
    `failed to construct FQDN from pod hostname and cluster domain, FQDN ${fullHostname} is too long ` +
      `(${MAX_KERNEL_HOSTNAME_LENGTH} characters is the max, ${fullHostname.length} characters requested)`,
  );
}

/**
 * Builds a pod's resolv.conf, as `pkg/kubelet/network/dns/dns.go` does. A node has no resolver of its own, so the
 * `Default` policy gives only what `dnsConfig` adds.
 */
function resolvConfOf({ metadata, spec }: Pod): string {
  const { dnsPolicy = "ClusterFirst", dnsConfig = {}, hostNetwork } = spec;
  const inCluster = dnsPolicy === "ClusterFirstWithHostNet" || (dnsPolicy === "ClusterFirst" && !hostNetwork);
  const merged = (cluster: string[], own: readonly string[] = []): string[] => [
    ...new Set([...(inCluster ? cluster : []), ...own]),
  ];
  const domains = [`${metadata.namespace}.svc.${CLUSTER_DOMAIN}`, `svc.${CLUSTER_DOMAIN}`, CLUSTER_DOMAIN];
  const searches = merged(domains, dnsConfig.searches).slice(0, MAX_SEARCH_DOMAINS);
  const servers = merged([CLUSTER_DNS_IP], dnsConfig.nameservers).slice(0, MAX_NAMESERVERS);
  const options = new Map(inCluster ? [["ndots", "ndots:5"]] : []);
  for (const { name = "", value } of dnsConfig.options ?? [])
    options.set(name, value ? `${name}:${value}` : name);

  const line = (keyword: string, words: string[]): string =>
    words.length > 0 ? `${keyword} ${words.join(" ")}\n` : "";
  return [
    line("search", searches),
    ...servers.map((server) => line("nameserver", [server])),
    line("options", [...options.values()]),
  ].join("");
}
