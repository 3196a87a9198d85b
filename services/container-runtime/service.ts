import type { RuntimeService } from "#proto/node";
import type { Handlers } from "#transport/rpc-server";
import { execSync } from "./streams/exec-sync.ts";
import { readLog } from "./logs/read-log.ts";
import type { RuntimeContext } from "./pods/runtime-context.ts";
import type { PodStore } from "./pods/pod-store.ts";
import { connectHandler } from "./streams/connect.ts";
import { nodeUsage } from "./usage/node-usage.ts";
import type { ChangeBroadcaster } from "./change-broadcaster.ts";

const empty = (): object => ({});

export function runtimeHandlers(
  nodeName: string,
  node: RuntimeContext,
  pods: PodStore,
  broadcaster: ChangeBroadcaster,
): Handlers<typeof RuntimeService> {
  return {
    watch(_request, call) {
      // No pod can come before the agent does, and until then the cluster's start needs the CPU.
      pods.prepareWhenIdle();
      return broadcaster.serve(pods.snapshot(), call);
    },
    pullImage: (request) => node.images.pull(request),

    runSandbox: async (spec) => (await pods.run(spec)).status,
    stopSandbox: ({ podUid }) => pods.stop(podUid).then(empty),
    removeSandbox: ({ podUid }) => pods.remove(podUid).then(empty),
    putVolume: (volume) => pods.putVolume(volume).then(empty),

    async startContainer(spec) {
      await node.images.assign(spec);
      return (await pods.startContainer(spec)).status;
    },
    async stopContainer({ id, graceMs }) {
      const container = pods.container(id);
      await container.stop(graceMs);
      return container.status;
    },
    removeContainer: ({ id }) => pods.removeContainer(id).then(empty),
    updateResources({ id, resources }) {
      pods.container(id).resize(resources ?? {});
      return {};
    },
    execSync: (request, { signal }) => execSync(node, pods.container(request.id), request, signal),
    connect: connectHandler(node, pods),

    async logs({ id, options }, { send, signal }) {
      const { log } = pods.container(id);
      void send({});
      for await (const data of readLog(log, options ?? {}, signal)) await send({ data });
    },
    usage: async (request) => ({ node: nodeName, ...(await nodeUsage(node, pods, request)) }),
  };
}
