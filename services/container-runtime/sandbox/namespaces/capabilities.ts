// Linux capabilities, by their names without "CAP_".
import type { SecurityContextInit } from "#proto/node";

const namesIn = (text: string): readonly string[] => text.split(/\s+/);

/** Upstream: containerd's defaultUnixCaps, in pkg/oci/spec.go */
export const DEFAULT_CAPABILITIES =
  namesIn(`CHOWN DAC_OVERRIDE FSETID FOWNER MKNOD NET_RAW SETGID SETUID SETFCAP
  SETPCAP NET_BIND_SERVICE SYS_CHROOT KILL AUDIT_WRITE`);

export const NETWORK_CAPABILITIES = namesIn("NET_ADMIN NET_RAW");

/** The capabilities that the kernel accepts only from the machine's real root, and never from a user namespace. */
export const MACHINE_CAPABILITIES =
  namesIn(`LINUX_IMMUTABLE IPC_LOCK SYS_MODULE SYS_RAWIO SYS_PACCT SYS_BOOT SYS_NICE
  SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG LEASE AUDIT_CONTROL MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND
  AUDIT_READ PERFMON BPF`);

const ALL_CAPABILITIES = [
  ...DEFAULT_CAPABILITIES,
  ...MACHINE_CAPABILITIES,
  ...namesIn("DAC_READ_SEARCH NET_BROADCAST NET_ADMIN IPC_OWNER SYS_PTRACE SYS_ADMIN CHECKPOINT_RESTORE"),
];

const inUpperCase = (names?: readonly string[] | null): string[] =>
  (names ?? []).map((name) => name.toUpperCase());

/** The capabilities that a manifest adds by name or with ALL. */
export function addedCapabilities({ addCapabilities }: SecurityContextInit): string[] {
  const added = inUpperCase(addCapabilities);
  return ALL_CAPABILITIES.filter((name) => added.includes(name) || added.includes("ALL"));
}

/**
 * The capabilities that a container asks for. ALL is added and then dropped, and single names after that.
 * Upstream: containerd's WithCapabilities, in internal/cri/opts/spec_linux_opts.go
 */
export function capabilitiesOf(context: SecurityContextInit): string[] {
  if (context.privileged) return ALL_CAPABILITIES;
  const added = inUpperCase(context.addCapabilities);
  const dropped = inUpperCase(context.dropCapabilities);
  const start = dropped.includes("ALL")
    ? []
    : added.includes("ALL")
      ? ALL_CAPABILITIES
      : DEFAULT_CAPABILITIES;
  return ALL_CAPABILITIES.filter(
    (name) => (start.includes(name) || added.includes(name)) && !dropped.includes(name),
  );
}
