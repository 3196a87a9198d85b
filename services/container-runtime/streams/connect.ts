import type { RuntimeService, StreamInput, StreamOpenInit } from "#proto/node";
import { StreamCommand, StreamDial } from "#proto/node";
import { RpcCode, RpcError } from "#transport/rpc";
import type { Handler } from "#transport/rpc-server";
import type { RuntimeContext } from "../pods/runtime-context.ts";
import type { PodStore } from "../pods/pod-store.ts";
import { prepareAttach } from "./attach.ts";
import { prepareDial } from "./dial.ts";
import { prepareExec } from "./exec.ts";
import type { SessionHandler } from "./session.ts";

/** The most streams of each kind that one node serves at once. */
const MAX_OPEN = { "exec and attach sessions": 1024, "forwarded connections": 8192 };

function prepare(node: RuntimeContext, pods: PodStore, open: StreamOpenInit): SessionHandler {
  const { podUid = "", containerId = "", exec, attach, dial } = open;
  if (dial) return prepareDial(pods.pod(podUid), new StreamDial(dial));
  if (exec) return prepareExec(node, pods.container(containerId), new StreamCommand(exec));
  if (attach) return prepareAttach(pods.container(containerId), new StreamCommand(attach));
  throw new RpcError(RpcCode.INVALID_ARGUMENT, "the first message must say what to open");
}

async function* startingWith(
  first: StreamInput,
  rest: AsyncIterator<StreamInput>,
): AsyncIterable<StreamInput> {
  yield first;
  yield* { [Symbol.asyncIterator]: () => rest };
}

/** Serves the Connect call, whose first message says whether to exec, attach or connect to a port. */
export function connectHandler(node: RuntimeContext, pods: PodStore): Handler<typeof RuntimeService.connect> {
  const counts = { "exec and attach sessions": 0, "forwarded connections": 0 };
  return async (requests, call) => {
    const inputs = requests[Symbol.asyncIterator]();
    const opening = await inputs.next();
    if (opening.done) return;
    const open: StreamOpenInit = opening.value.open ?? {};
    const kind = open.dial ? "forwarded connections" : "exec and attach sessions";
    if (counts[kind] >= MAX_OPEN[kind]) {
      throw new RpcError(
        RpcCode.RESOURCE_EXHAUSTED,
        `a kubedrill node serves at most ${MAX_OPEN[kind]} ${kind} at once; Kubernetes has no such limit`,
      );
    }
    counts[kind]++;
    try {
      const serve = prepare(node, pods, open);
      await call.send({});
      const first = await inputs.next();
      if (first.done || call.signal.aborted) return;
      await serve({ ...call, firstSize: first.value.resize, inputs: startingWith(first.value, inputs) });
    } finally {
      counts[kind]--;
    }
  };
}
