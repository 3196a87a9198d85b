// The built-in stress image, which uses as much CPU and memory as its flags ask for.
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { ResidentMemory } from "../shared/memory.ts";
import { after, log, run } from "../shared/process.ts";
import { CpuWorker } from "../shared/cpu-worker.ts";
import { planStress } from "./plan.ts";

run("stress", async (args) => {
  const { busyThreads, memoryBytes, step, timeoutMs } = planStress(args);
  log(`kubedrill's stress is running ${busyThreads} busy threads and taking ${memoryBytes} bytes`);
  if (timeoutMs !== undefined) {
    after(timeoutMs, () => {
      log("stress: successful run completed");
      process.exit(0);
    });
  }

  // A worker thread costs a few MiB, so the main thread serves as the first busy thread.
  new CpuWorker().setBurning(busyThreads > 0);
  for (let started = 1; started < busyThreads; started++) new Worker("for (;;);", { eval: true });

  const memory = new ResidentMemory();
  if (step) {
    for (let bytes = step.bytes; bytes < memoryBytes; bytes += step.bytes) {
      memory.resize(bytes);
      if (step.pauseMs > 0) await sleep(step.pauseMs);
    }
  }
  memory.resize(memoryBytes);
});
