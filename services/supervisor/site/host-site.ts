import { LOOPBACK_IP } from "#protocol/names/network";
import type { PortPool } from "#transport/port-pool";
import type { Machine, Site } from "./site.ts";

// Descriptor 4 is a pipe from the supervisor, which writes a line once the command has exited.
// If it closes first, the supervisor is gone, and this ends the command even if that is stopped.
const WITH_WATCHER = `(read _ <&4 || kill -KILL $$) 3>&- >/dev/null 2>&1 & exec "$@" 4<&-`;

export const host: Machine = {
  commandPrefix: () => Promise.resolve(["sh", "-c", WITH_WATCHER, "kubedrill-watcher"]),
  commandPid: (spawnedPid) => spawnedPid,
  // A node is only its agent and its runtime, whose death ends its pods.
  powerOff: () => Promise.resolve(),
};

/** `--isolation none`: plain processes, and loopback ports. */
export function hostSite(ports: PortPool): Site {
  const byNode = new Map<string, number[]>();
  return {
    controlPlane: host,
    machineOf: () => host,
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
