import type { Container } from "#kube/types";
import type { PodContext } from "../pods/pod-context.ts";
import type { Run } from "../runtime/runs.ts";

const MAX_LINES = 80;
const MAX_BYTES = 2048;

/** For `FallbackToLogsOnError`: the end of the log becomes the termination message. */
export async function readLogTail(
  { node, view }: PodContext,
  { name }: Container,
  run: Run,
  signal: AbortSignal,
): Promise<void> {
  let tail = Buffer.alloc(0);
  try {
    for await (const { data } of node.runtime.logs(
      { id: run.id, options: { tailLines: MAX_LINES } },
      signal,
    )) {
      tail = Buffer.concat([tail, data]).subarray(-MAX_BYTES);
    }
  } catch (error) {
    signal.throwIfAborted();
    node.log.warn({ err: error, container: name }, "could not read a log for its termination message");
  }
  if (run.exit) view.put(name, { ...run, exit: { ...run.exit, message: tail.toString(), logRead: true } });
}
