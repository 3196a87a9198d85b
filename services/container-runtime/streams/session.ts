// The code that exec, attach and dial streams share.
import type { Readable } from "node:stream";
import { writeTo } from "#base/streams";
import type { StreamInput, StreamOutputInit, TerminalSizeInit } from "#proto/node";
import type { StreamCall } from "#transport/rpc-server";
import type { ContainerIo } from "../pods/container-io.ts";

/** A client's stream, after the message that opened it. */
export interface StreamSession extends StreamCall<StreamOutputInit> {
  readonly firstSize?: TerminalSizeInit | null;
  readonly inputs: AsyncIterable<StreamInput>;
}

/** Serves a stream whose request has passed its checks. */
export type SessionHandler = (session: StreamSession) => Promise<void>;

/** Relays the client's input, no faster than the program reads it, until the call ends. */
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
    // The call was cancelled. Its signal reports that to the handler.
  }
}

/** Relays output no faster than the client reads it, and resolves when the output closes. */
export function relayOutput({ send }: StreamSession, output: Readable, isError = false): Promise<void> {
  return new Promise((resolve) => {
    output.on("data", (data: Buffer) => {
      output.pause();
      void send({ data, isError }).then(() => output.resume());
    });
    output.once("end", resolve).once("close", resolve).resume();
  });
}
