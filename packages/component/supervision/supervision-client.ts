import { UserError } from "#base/errors";
import { SupervisionService } from "#proto/component";
import type { LaunchMessage } from "#protocol/messages/parent-channel";
import type { ProvidedImage } from "#protocol/messages/real-images";
import type { Supervision } from "#protocol/messages/supervision";
import { fromJsonPayload, toJsonPayload } from "#transport/json-payload";
import { hasRpcCode, RpcCode, type Incoming, type Outgoing, type RpcError } from "#transport/rpc";
import type { RpcClient } from "#transport/rpc-client";
import type { RpcTransport } from "#transport/rpc-transport";

type SupervisionMethod = (typeof SupervisionService)[keyof typeof SupervisionService];

/** Returns a component's client of its supervisor. Most components never call, so it connects on first use. */
export function supervisionClient(message: LaunchMessage, rpc: RpcTransport): Supervision {
  const caller = { component: message.launch.name, instance: message.instance };
  let client: RpcClient | undefined;

  async function call<M extends SupervisionMethod>(
    method: M,
    request: Outgoing<M["request"]>,
  ): Promise<Incoming<M["response"]>> {
    client ??= rpc.connect(message.supervisor);
    try {
      // No timeout is needed: the supervisor answers every call, and a component ends when it does.
      return await client.call(method, request, { waitForServer: true });
    } catch (error) {
      throw hasRpcCode(error, RpcCode.FAILED_PRECONDITION)
        ? new UserError((error as RpcError).message)
        : error;
    }
  }

  return {
    async announceLeading() {
      await call(SupervisionService.announceLeading, caller);
    },
    async reportIdle() {
      await call(SupervisionService.reportIdle, caller);
    },
    async reservePorts({ held, count }) {
      const { fresh, lost } = await call(SupervisionService.reservePorts, {
        ...caller,
        held: [...held],
        count,
      });
      return { fresh, lost };
    },
    async setHostPorts(ports) {
      await call(SupervisionService.setHostPorts, { ...caller, ports: [...ports] });
    },
    async setIngressWanted(wanted) {
      await call(SupervisionService.setIngressWanted, { ...caller, wanted });
    },
    async provideImage(request) {
      const answer = await call(SupervisionService.provideImage, {
        ...caller,
        image: toJsonPayload(request),
      });
      return fromJsonPayload<ProvidedImage | null>(answer) ?? undefined;
    },
    async announcePod(metadata, ip) {
      await call(SupervisionService.announcePod, { ...caller, metadata: toJsonPayload(metadata), ip });
    },
    listNodes: async () => fromJsonPayload(await call(SupervisionService.listNodes, caller)),
    async provisionNodes(pool, zones) {
      await call(SupervisionService.provisionNodes, { ...caller, pool, zones: [...zones] });
    },
    async removeNode(node) {
      await call(SupervisionService.removeNode, { ...caller, node });
    },
  };
}
