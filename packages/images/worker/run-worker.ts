// Starts the image worker. Its work is in a process of its own, so that a command or a supervisor stays small and
// responsive, and so that unpacking can have a user namespace.
import { spawn } from "node:child_process";
import { UserError } from "#base/errors";
import type { Output } from "#base/output";
import { inUserNamespace, type HostIds } from "#host/host-ids";
import { nodeArguments } from "#host/node-arguments";
import type { StoredImage } from "#protocol/messages/real-images";
import type { FromWorker, ImageTask, WorkerJob } from "./messages.ts";

const MAX_STDERR_LENGTH = 2000;

/** The registry has no such image. */
export class ImageNotFoundError extends UserError {}

export interface WorkerOptions extends Pick<Output, "remark" | "showProgress"> {
  readonly distDirectory: string;
  readonly storeFolder: string;
  readonly ids: HostIds;
  /** The file of NODE_EXTRA_CA_CERTS, for a caller that was started without that variable. */
  readonly extraCaFile?: string;
  readonly signal?: AbortSignal;
}

/** Runs a task, and gives the images that it stored. `input` is the descriptor of the archive to load. */
export function runImageWorker(
  task: ImageTask,
  { distDirectory, storeFolder, ids, extraCaFile, signal, remark, showProgress }: WorkerOptions,
  input?: number,
): Promise<readonly StoredImage[]> {
  const prefix = task.type === "unpack" ? inUserNamespace(ids) : [];
  const [program = "", ...args] = [
    ...prefix,
    process.execPath,
    ...nodeArguments(distDirectory, "image-worker"),
  ];
  // Node 20 takes twice its own start-up time to read certificates.
  const NODE_EXTRA_CA_CERTS =
    task.type === "pull" ? (extraCaFile ?? process.env.NODE_EXTRA_CA_CERTS) : undefined;
  const worker = spawn(program, args, {
    env: { ...process.env, NODE_EXTRA_CA_CERTS },
    stdio: [input ?? "ignore", "ignore", "pipe", "ipc"],
    signal,
  });
  worker.send({ task, storeFolder, ids } satisfies WorkerJob, () => {});

  let stderr = "";
  let outcome: FromWorker | undefined;
  worker.stderr?.on(
    "data",
    (chunk: Buffer) => (stderr = (stderr + chunk.toString()).slice(-MAX_STDERR_LENGTH)),
  );
  worker.on("message", (message: FromWorker) => {
    showProgress?.(message.type === "progress" ? message.text : "");
    if (message.type === "remark") remark(message.text);
    else if (message.type !== "progress") outcome = message;
  });
  return new Promise((resolve, reject) => {
    worker.on("error", (error) => (stderr = error.message));
    worker.once("close", (code, killedBy) => {
      showProgress?.("");
      if (outcome?.type === "done") return resolve(outcome.images);
      if (outcome?.type === "failed")
        return reject(new (outcome.isNotFound ? ImageNotFoundError : UserError)(outcome.message));
      const cause = stderr.trim() || `it ended with ${killedBy ?? code}`;
      const advice = prefix.length > 0 ? "; real images need user namespaces, so see `kubedrill doctor`" : "";
      reject(new UserError(`the process that handles images failed: ${cause}${advice}`));
    });
  });
}
