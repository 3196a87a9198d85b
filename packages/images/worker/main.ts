// The image worker: pulls, loads or unpacks, as its one message says, and exits. It ends when its parent does.
import { existsSync } from "node:fs";
import { messageOf } from "#base/errors";
import { systemClock } from "#base/system-clock";
import { diskIsFull, isOutOfRoom } from "#host/disk-space";
import { DIST_DIRECTORY } from "#host/package-files";
import type { StoredImage } from "#protocol/messages/real-images";
import { ImageStore } from "../store/image-store.ts";
import { load } from "./load.ts";
import type { FromWorker, ImageTask, WorkerJob } from "./messages.ts";
import { pull } from "./pull.ts";
import { ImageNotFoundError, runImageWorker } from "./run-worker.ts";
import type { TaskContext } from "./task-context.ts";
import { unpack } from "./unpack.ts";

const PROGRESS_PERIOD_MS = 100;

const tell = (message: FromWorker): Promise<unknown> =>
  new Promise((resolve) => process.send?.(message, resolve));

function contextOf({ storeFolder, ids }: WorkerJob): TaskContext {
  const clock = systemClock();
  const store = new ImageStore(storeFolder, clock);
  const remark = (text: string): void => void tell({ type: "remark", text });
  const showProgress = (text: string): void => void tell({ type: "progress", text });
  let shownAtMs = -Infinity;
  return {
    clock,
    store,
    ids,
    remark,
    progress(text) {
      if (clock.monotonicMs() - shownAtMs < PROGRESS_PERIOD_MS) return;
      shownAtMs = clock.monotonicMs();
      showProgress(text());
    },
    async complete(image) {
      const options = { distDirectory: DIST_DIRECTORY, storeFolder, ids, remark, showProgress };
      if (!existsSync(store.rootPath(image, ids))) await runImageWorker({ type: "unpack", image }, options);
      store.setName(image);
    },
  };
}

async function run(task: ImageTask, context: TaskContext): Promise<StoredImage[]> {
  if (task.type === "unpack") return unpack(task.image, context).then(() => [task.image]);
  const images =
    task.type === "pull" ? [await pull(task, context)] : await load(process.stdin, task, context);
  // A name may have stood for another image until now.
  context.store.collectGarbage();
  return images;
}

async function serve(job: WorkerJob): Promise<void> {
  const context = contextOf(job);
  process.on("exit", () => context.store.release());
  try {
    await tell({ type: "done", images: await run(job.task, context) });
  } catch (error) {
    const remedy = "free some space there, or remove images with `kubedrill image remove`";
    const message = messageOf(isOutOfRoom(error) ? diskIsFull(job.storeFolder, remedy) : error);
    await tell({ type: "failed", message, isNotFound: error instanceof ImageNotFoundError });
  }
  process.exit(0);
}

for (const event of ["disconnect", "SIGINT", "SIGTERM", "SIGHUP"]) process.on(event, () => process.exit(1));
process.once("message", (job: WorkerJob) => void serve(job));
