// Libraries load all their features at once, and each process would pay for that in start-up time and memory.
import { relative } from "node:path";
import type { Plugin } from "esbuild";

/** The files, under node_modules, of features that kubedrill does not use. */
const UNUSED = [
  // Summaries, the Pushgateway, Node's cluster module and the default metrics.
  /^prom-client\/lib\/(summary|pushgateway|cluster|defaultMetrics)\.js$/,
  // Transports, which write in a worker thread.
  /^pino\/lib\/(transport|multistream)\.js$/,
  // JetStream, services, benchmarks, and signing in with an NKey.
  /^nats\/lib\/jetstream\//,
  /^nats\/lib\/nats-base-client\/(service|serviceclient|bench)\.js$/,
  /^nkeys\.js\//,
];

/** Replaces each unused file with a function that throws, so that using it fails with the reason. */
export const leaveOutUnused = (modules: string): Plugin => ({
  name: "leave-out-unused",
  setup(build) {
    build.onLoad({ filter: /node_modules/ }, ({ path }) => {
      const file = relative(modules, path);
      if (!UNUSED.some((pattern) => pattern.test(file))) return undefined;
      const message = JSON.stringify(`${file} is not in the bundle; see tools/left-out.ts`);
      return { contents: `module.exports = function () { throw new Error(${message}); };` };
    });
  },
});
