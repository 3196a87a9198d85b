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

/** Calls the listener at once if the signal has aborted already. Returns the function that stops listening. */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  if (signal.aborted) listener();
  else signal.addEventListener("abort", listener, { once: true });
  return () => signal.removeEventListener("abort", listener);
}

export const aborted = (signal: AbortSignal): Promise<void> =>
  new Promise((resolve) => onAbort(signal, resolve));
