// The health-check node ports of LoadBalancer Services with `externalTrafficPolicy: Local`.
// Upstream: pkg/proxy/healthcheck/service_health.go.
import { createServer } from "node:http";
import { splitKey } from "#kube/meta";
import type { NodeNetwork } from "#protocol/messages/node-network";
import { healthCheckIp } from "#protocol/names/network";
import { reset } from "#transport/splice";
import type { Route } from "../routing/routes.ts";
import type { RoutingTable } from "../routing/table.ts";
import type { Listener, ProxySockets } from "../sockets.ts";

const MAX_CONNECTIONS = 1024;

export interface HealthAnswer {
  readonly status: number;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string;
}

/** A node is healthy for a Service while it has a ready endpoint. A terminating one does not count. */
export function healthAnswer(serviceKey: string, routes: readonly Route[], nodeName: string): HealthAnswer {
  const local = routes.flatMap(({ serving }) =>
    serving.filter(({ isReady, node }) => isReady && node === nodeName),
  );
  const localEndpoints = new Set(local.map(({ ip }) => ip)).size;
  const { namespace, name } = splitKey(serviceKey);
  return {
    status: localEndpoints > 0 ? 200 : 503,
    headers: {
      "Content-Type": "application/json",
      "X-Content-Type-Options": "nosniff",
      "X-Load-Balancing-Endpoint-Weight": String(localEndpoints),
    },
    body: JSON.stringify(
      { service: { namespace, name }, localEndpoints, serviceProxyHealthy: true },
      null,
      "\t",
    ),
  };
}

/** Listens on each Service's health-check port. The nodes' rules lead there. */
export class HealthChecks {
  private readonly open = new Map<string, { readonly port: number; readonly listener: Listener }>();
  private nodesByIp: ReadonlyMap<string | undefined, string> = new Map();

  constructor(
    private readonly table: RoutingTable,
    private readonly sockets: ProxySockets,
  ) {}

  setNodes(networks: readonly NodeNetwork[]): void {
    this.nodesByIp = new Map(networks.map(({ node }) => [healthCheckIp(node.index), node.name]));
  }

  /** Opens or closes a Service's port. Calls for one Service must not overlap. */
  async reconcile(serviceKey: string): Promise<undefined> {
    const port = this.table.routes(serviceKey)[0]?.healthCheckNodePort;
    if (this.open.get(serviceKey)?.port === port) return;
    this.open.get(serviceKey)?.listener.close();
    this.open.delete(serviceKey);
    if (port) this.open.set(serviceKey, { port, listener: await this.listen(serviceKey, port) });
  }

  private listen(serviceKey: string, port: number): Promise<Listener> {
    const server = createServer(({ socket }, response) => {
      const nodeName = this.nodesByIp.get(socket.localAddress);
      if (!nodeName) return reset(socket);
      const { status, headers, body } = healthAnswer(serviceKey, this.table.routes(serviceKey), nodeName);
      response.writeHead(status, { ...headers, "Content-Length": Buffer.byteLength(body) }).end(body);
    });
    const address = { host: "0.0.0.0", port };
    return this.sockets.listenTcp(address, (client) => server.emit("connection", client), MAX_CONNECTIONS);
  }
}
