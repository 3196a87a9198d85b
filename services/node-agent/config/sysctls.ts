import type { PodSpec } from "#kube/types";

/** The sysctls that a kubelet allows by default. Upstream: pkg/kubelet/sysctl/safe_sysctls.go */
const SAFE_SYSCTLS: ReadonlySet<string> = new Set([
  "kernel.shm_rmid_forced",
  ...[
    ...["ip_local_port_range", "ip_local_reserved_ports", "ip_unprivileged_port_start", "ping_group_range"],
    ...["tcp_fin_timeout", "tcp_keepalive_intvl", "tcp_keepalive_probes", "tcp_keepalive_time"],
    ...["tcp_rmem", "tcp_syncookies", "tcp_wmem"],
  ].map((name) => `net.ipv4.${name}`),
]);

/** A name may have slashes for separators, in which case its dots stand for slashes. */
const withDots = (name: string): string =>
  /^[^.]*\//.test(name) ? name.replace(/[./]/g, (separator) => (separator === "/" ? "." : "/")) : name;

export const sysctlsOf = ({ securityContext }: PodSpec): Record<string, string> =>
  Object.fromEntries(
    (securityContext?.sysctls ?? []).map(({ name = "", value = "" }) => [withDots(name), value]),
  );

/** Says why a node refuses a pod's sysctls, if it does. Upstream: pkg/kubelet/sysctl/allowlist.go */
export function forbiddenSysctl(spec: PodSpec): string | undefined {
  for (const name of Object.keys(sysctlsOf(spec))) {
    const problem = (text: string): string => `forbidden sysctl: ${JSON.stringify(name)} ${text}`;
    if (!SAFE_SYSCTLS.has(name)) return problem("not allowlisted");
    if (spec.hostIPC && name.startsWith("kernel.")) return problem("not allowed with host ipc enabled");
    if (spec.hostNetwork && name.startsWith("net.")) return problem("not allowed with host net enabled");
  }
  return undefined;
}
