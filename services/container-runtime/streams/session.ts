// What exec, attach and dial have in common.
import type { Readable } from "node:stream";
import { writeTo } from "#base/streams";
import type { StreamInput, StreamOutputInit, TerminalSizeInit } from "#proto/node";
import type { StreamCall } from "#transport/rpc-server";
import type { ContainerIo } from "../pods/container-io.ts";

/** A client's stream, from the input that starts it. */
export interface StreamSession extends StreamCall<StreamOutputInit> {
  readonly firstSize?: TerminalSizeInit | null;
  readonly inputs: AsyncIterable<StreamInput>;
}

/** What is left to do once a request has passed its checks. */
export type SessionHandler = (session: StreamSession) => Promise<void>;

/** Passes the client's input on, at the reader's pace, until the call ends. */
export async function relayInput(
  { inputs }: StreamSession,
  { input, resize }: Pick<ContainerIo, "input" | "resize">,
  onEnd: () => void,
): Promise<void> {
  try {
    for await (const message of inputs) {
      if (message.resize) resize?.(message.resize);
      if (input && message.data.length > 0) await writeTo(input, message.data);
      if (message.end) onEnd();
    }
  } catch {
    // The call was cancelled, which its signal says too.
  }
}

/** Passes output on, at the client's pace. Resolves when it closes. */
export function relayOutput({ send }: StreamSession, output: Readable, isError = false): Promise<void> {
  return new Promise((resolve) => {
    output.on("data", (data: Buffer) => {
      output.pause();
      void send({ data, isError }).then(() => output.resume());
    });
    output.once("end", resolve).once("close", resolve).resume();
  });
}
