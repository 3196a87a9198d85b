// Runs in the virtual machine, once for each layout of cgroups, and prints what the runtimes made of it.
import { sizesOfRuntimes } from "./runtimes.ts";

const [layout, go] = process.argv.slice(2);
const onProgress = (text) => console.log(`${Math.round(process.uptime())} s: ${layout}: ${text}`);
onProgress("starting a node");
void sizesOfRuntimes({ go, onProgress, pace: { timeoutMs: 300_000, intervalMs: 500 } })
  .catch((error) => ({ error: error.stack }))
  .then((sizes) => {
    console.log(`RESULT ${JSON.stringify([layout, sizes])}`);
    process.exit(0);
  });
