import type { ComponentDeps } from "#base/component-deps";
import { UserError } from "#base/errors";
import { ComponentService, ComponentSettingsService, type LinkInit } from "#proto/component";
import type { ComponentHandlers } from "#protocol/messages/component-api";
import type { LinkState } from "#protocol/messages/faults";
import type { NodeNetwork } from "#protocol/messages/node-network";
import type { LaunchMessage } from "#protocol/messages/parent-channel";
import { fromJsonPayload } from "#transport/json-payload";
import type { RpcServer } from "#transport/rpc-server";
import { componentService } from "./component-service.ts";

/** A service's side of the calls that the supervisor makes to it. */
export interface ComponentServer {
  /** Adds handlers of the Component service. A method is refused until it has one. */
  readonly handle: (handlers: ComponentHandlers) => void;
  /** Calls the listener at once with the faults on the component's link, and again at each change. */
  readonly onLink: (listener: (state: LinkState) => void) => void;
  /** Calls the listener at once with the nodes that no packet may reach, and again at each change. */
  readonly onUnreachableNodes: (listener: (nodes: readonly string[]) => void) => void;
  /** Calls the listener at once with the network namespaces of the booted nodes, and again at each change. */
  readonly onNodeNetworks: (listener: (networks: readonly NodeNetwork[]) => void) => void;
}

/** A value that the supervisor sets, and its listeners. */
class Setting<T> {
  private readonly listeners: ((value: T) => void)[] = [];

  constructor(private value: T) {}

  set(value: T): void {
    this.value = value;
    for (const listener of this.listeners) listener(value);
  }

  listen(listener: (value: T) => void): void {
    this.listeners.push(listener);
    listener(this.value);
  }
}

export const linkStateOf = ({
  apiFaultsJson,
  delayMs,
  dropShare,
  cut,
  held,
  announcesPods,
}: LinkInit): LinkState => ({
  apiFaultsJson: apiFaultsJson || undefined,
  delayMs: delayMs ?? 0,
  dropShare: dropShare ?? 0,
  cut: cut ?? false,
  ...(held && { held }),
  ...(announcesPods && { announcesPods }),
});

/** Adds the services that every component has to its server. The caller makes the server listen. */
export function serveComponent(
  server: RpcServer,
  message: LaunchMessage,
  { clock, metrics }: ComponentDeps,
): ComponentServer {
  const link = new Setting(message.link);
  const unreachableNodes = new Setting(message.unreachableNodes);
  const nodeNetworks = new Setting(message.nodeNetworks ?? []);
  let handlers: ComponentHandlers = { ping: () => {}, getMetrics: () => metrics.metrics() };

  server.add(
    ComponentService,
    componentService((_component, method) => {
      const handler = handlers[method];
      if (!handler) throw new UserError(`${message.launch.name} cannot answer that yet`);
      return handler;
    }),
  );
  server.add(ComponentSettingsService, {
    setSpeedHistory({ changes }) {
      clock.setSpeedHistory(changes.map(({ atMs, speed }) => ({ atMs: atMs ?? 0, speed: speed ?? 1 })));
      return {};
    },
    setLink(state) {
      link.set(linkStateOf(state));
      return {};
    },
    setUnreachableNodes({ names }) {
      unreachableNodes.set(names);
      return {};
    },
    setNodeNetworks(payload) {
      nodeNetworks.set(fromJsonPayload(payload));
      return {};
    },
  });

  return {
    handle(added) {
      handlers = { ...handlers, ...added };
    },
    onLink: (listener) => link.listen(listener),
    onUnreachableNodes: (listener) => unreachableNodes.listen(listener),
    onNodeNetworks: (listener) => nodeNetworks.listen(listener),
  };
}
