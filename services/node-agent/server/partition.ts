import type { AgentService } from "#proto/node";
import type { Link } from "#transport/link";
import type { Handlers, StreamCall } from "#transport/rpc-server";

type AgentHandlers = Handlers<typeof AgentService>;

/**
 * Holds back logs and streams, in both directions, while the node is partitioned. Without network namespaces a
 * partition cannot drop packets, so the agent has to stop the traffic itself.
 */
export function blockedWhilePartitioned(link: Link, { logs, connect }: AgentHandlers): AgentHandlers {
  const held = <T>(call: StreamCall<T>): StreamCall<T> => ({
    ...call,
    send: (message) => link.untilConnected(call.signal).then(() => call.send(message)),
  });
  async function* arriving<T>(inputs: AsyncIterable<T>, signal: AbortSignal): AsyncIterable<T> {
    for await (const input of inputs) {
      await link.untilConnected(signal);
      if (signal.aborted) return;
      yield input;
    }
  }
  return {
    logs: (request, call) => link.untilConnected(call.signal).then(() => logs(request, held(call))),
    connect: (inputs, call) => connect(arriving(inputs, call.signal), held(call)),
  };
}
