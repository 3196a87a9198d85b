// The autoscaling tutorial's server: every request costs CPU.
import { requireNoArguments } from "../shared/flags.ts";
import { reply, serveHttp } from "../shared/listen.ts";
import { log, onStopSignal, run } from "../shared/process.ts";
import { CpuWorker } from "../shared/cpu-worker.ts";

/** The cost of a request. One client in a loop then takes the tutorial's pod to its CPU limit, as with the real image. */
const CPU_PER_REQUEST_MS = 100;
const MAX_PENDING = 1000;

run("hpa-example", async (args) => {
  requireNoArguments(args);
  onStopSignal(() => process.exit(0));
  const cpu = new CpuWorker();
  let pending = 0;
  await serveHttp(80, (_request, response) => {
    if (pending >= MAX_PENDING) return reply(response, 503, "too many requests are waiting");
    pending++;
    void cpu.use(CPU_PER_REQUEST_MS)?.then(() => {
      pending--;
      reply(response, 200, "OK!", "text/html");
    });
  });
  log(`kubedrill's hpa-example is listening on 80; a request costs ${CPU_PER_REQUEST_MS}ms of CPU`);
});
