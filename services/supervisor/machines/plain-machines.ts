import { LOOPBACK_IP } from "#protocol/names/network";
import type { PortPool } from "#transport/port-pool";
import type { CommandWrapper, Machine, RealMachines } from "./machines.ts";

// Descriptor 4 is a pipe from the supervisor, which writes a line once the command has exited.
// If it closes first, the supervisor is gone, and the watcher kills the command even if that is stopped.
const WITH_WATCHER = `(read _ <&4 || kill -KILL $$) 3>&- >/dev/null 2>&1 & exec "$@" 4<&-`;

/** The user's own machine, with no namespaces. */
export const HOST_MACHINE: Machine & CommandWrapper = {
  commandPrefix: () => Promise.resolve(["sh", "-c", WITH_WATCHER, "kubedrill-watcher"]),
  commandPid: (spawnedPid) => spawnedPid,
  // A node is only its agent and its runtime, whose death ends its pods.
  powerOff: () => Promise.resolve(),
};

/** Returns the machines of `--isolation none`: every component is a plain process, with ports on the loopback. */
export function plainMachines(ports: PortPool): RealMachines {
  const byNode = new Map<string, number[]>();
  return {
    controlPlane: HOST_MACHINE,
    machineOf: () => HOST_MACHINE,
    async addressFor(_preferred, node) {
      const port = await ports.take();
      if (node) byNode.set(node.name, [...(byNode.get(node.name) ?? []), port]);
      return { host: LOOPBACK_IP, port };
    },
    forget({ name }) {
      for (const port of byNode.get(name) ?? []) ports.release(port);
      byNode.delete(name);
    },
    close: () => Promise.resolve(),
  };
}
