import { onAbort } from "#base/abort";
import { errnoOf, messageOf } from "#base/errors";
import type { StreamDial } from "#proto/node";
import { refusal, RpcCode, RpcError } from "#transport/rpc";
import type { RuntimePod } from "../pods/pod.ts";
import { relayInput, relayOutput, type SessionHandler } from "./session.ts";

/**
 * Checks a request to connect to a pod's port, as for `kubectl port-forward`, and returns the handler for its
 * session.
 */
export function prepareDial({ sandbox }: RuntimePod, { port, atPodIp }: StreamDial): SessionHandler {
  if (!sandbox) throw refusal("the pod is not running");
  return async (session) => {
    const socket = await sandbox.dial(port, atPodIp ? "pod-ip" : "localhost").catch((error: unknown) => {
      const why = errnoOf(error) === "ECONNREFUSED" ? "connection refused" : messageOf(error);
      throw refusal(`failed to connect to ${atPodIp ? "port " : "localhost:"}${port} in the pod: ${why}`);
    });
    let failure: Error | undefined;
    socket.setNoDelay(true).on("error", (error) => (failure = error));
    onAbort(session.signal, () => socket.destroy());
    void relayInput(session, { input: socket }, () => socket.end());
    await relayOutput(session, socket);
    if (failure) throw new RpcError(RpcCode.ABORTED, `the pod broke the connection: ${failure.message}`);
  };
}
