import type { Writable } from "node:stream";

/** Resolves once the stream has taken the data or is closed. Data for a closed stream is dropped. */
export function writeTo(stream: Writable, data: Uint8Array): Promise<void> {
  return new Promise((resolve) => {
    if (!stream.writable) return resolve();
    const done = (): void => {
      stream.off("close", done);
      resolve();
    };
    stream.once("close", done).write(data, done);
  });
}
