import { UserError } from "#base/errors";
import { SupervisionService, type HostPortInit } from "#proto/component";
import type { ImageSupplier } from "#protocol/messages/real-images";
import type {
  HostPort,
  HostPortOpener,
  PodAnnouncements,
  PortReserver,
} from "#protocol/messages/supervision";
import { ELECTED, groupOf, INGRESS } from "#protocol/names/component-names";
import { fromJsonPayload, toJsonPayload } from "#transport/json-payload";
import { refusingUserErrors, type RpcServer } from "#transport/rpc-server";
import type { Components } from "./components/components.ts";
import type { IngressController } from "./components/ingress-controller.ts";
import type { SupervisedProcess } from "./components/supervised-process.ts";
import type { ClusterNodes } from "./nodes/cluster-nodes.ts";

export interface SupervisionDeps {
  readonly components: Components;
  readonly images: ImageSupplier;
  readonly traffic: PodAnnouncements;
  readonly nodes: ClusterNodes;
  readonly ingress: IngressController;
  readonly ports: PortReserver & HostPortOpener;
}

interface Caller {
  readonly component: string;
  readonly instance: number;
}

const hostPortOf = ({ service, port, target, node }: HostPortInit): HostPort => ({
  node: node ?? undefined,
  service: service ?? "",
  port: port ?? 0,
  target: target ? { host: target.host ?? "", port: target.port ?? 0 } : undefined,
});

/** Serves the calls that components make to the supervisor. */
export function serveSupervision(
  server: RpcServer,
  { components, images, nodes, ingress, traffic, ports }: SupervisionDeps,
): void {
  /** Returns the calling component. Throws unless it is in one of the groups and has not been killed. */
  function admit({ component: name, instance }: Caller, ...groups: string[]): SupervisedProcess {
    if (!groups.includes(groupOf(name))) throw new UserError(`${name} may not make this call`);
    const component = components.get(name);
    if (!component?.isWanted(instance)) throw new UserError(`this instance of ${name} has been killed`);
    return component;
  }

  const hostPortsByCaller = new Map<string, readonly HostPort[]>();
  function setHostPortsOf(caller: string, own: readonly HostPort[]): Promise<void> {
    hostPortsByCaller.set(caller, own);
    return ports.setHostPorts([...hostPortsByCaller.values()].flat());
  }

  const handlers = refusingUserErrors<typeof SupervisionService>({
    announceLeading(caller) {
      components.setLeader(admit(caller, ...ELECTED).name);
      return {};
    },
    reportIdle(caller) {
      admit(caller, "dashboard").makeIdle();
      return {};
    },
    async reservePorts(request) {
      admit(request, "api-server");
      const { fresh, lost } = await ports.reservePorts(request);
      return { fresh: [...fresh], lost: [...lost] };
    },
    async setHostPorts(request) {
      await setHostPortsOf(admit(request, "proxy", INGRESS).name, request.ports.map(hostPortOf));
      return {};
    },
    async setIngressWanted(request) {
      admit(request, "api-server");
      ingress.setWanted(request.wanted);
      if (!request.wanted) await setHostPortsOf(INGRESS, []);
      return {};
    },
    async provideImage(request) {
      admit(request, "container-runtime");
      const provided = await images.provideImage(fromJsonPayload(request.image ?? {}));
      return toJsonPayload(provided ?? null);
    },
    async announcePod(request) {
      admit(request, "node-agent");
      await traffic.announcePod(fromJsonPayload(request.metadata ?? {}), request.ip);
      return {};
    },
    listNodes(caller) {
      admit(caller, "node-autoscaler");
      return toJsonPayload(nodes.all);
    },
    provisionNodes(request) {
      admit(request, "node-autoscaler");
      nodes.provision(request.pool, request.zones);
      return {};
    },
    async removeNode(request) {
      admit(request, "node-autoscaler");
      await nodes.remove(request.node);
      return {};
    },
  });
  server.add(SupervisionService, handlers);
}
