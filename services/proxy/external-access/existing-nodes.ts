import type { ComponentServer } from "#component/supervision/component-server";
import type { NodeConfig } from "#protocol/settings/cluster-config";

/**
 * Calls the listener with the nodes that have kernel rules or, being powered off, had them. A dead node's ports stay
 * open on the host, so that a client gets no answer, as it would from the node.
 */
export function followExistingNodes(
  server: Pick<ComponentServer, "onNodeNetworks" | "onUnreachableNodes">,
  listener: (nodes: readonly NodeConfig[]) => void,
): void {
  let existing: readonly NodeConfig[] = [];
  let booted: readonly NodeConfig[] = [];
  let unreachable: readonly string[] = [];
  const update = (): void => {
    const off = existing.filter(
      ({ name }) => unreachable.includes(name) && !booted.some((node) => node.name === name),
    );
    existing = [...booted, ...off].sort((a, b) => a.index - b.index);
    listener(existing);
  };
  server.onUnreachableNodes((names) => {
    unreachable = names;
    update();
  });
  server.onNodeNetworks((networks) => {
    booted = networks.map(({ node }) => node);
    update();
  });
}
