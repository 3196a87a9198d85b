import { join } from "node:path";

const HOLDS_EVERY_POD = new Set([
  "etcd-store",
  "api-server",
  "controllers",
  "scheduler",
  "hpa",
  "hollow-nodes",
]);
const LARGE_HEAP = [
  // Left alone, V8 lets a heap reach four times what lives in it, and may end it at 2 GiB.
  "--heap-growing-percent=150",
  "--max-old-space-size=8192",
  "--max-semi-space-size=64",
  // While a cluster fills, V8 takes code whose objects wait in a queue for code whose objects last.
  "--no-allocation-site-pretenuring",
];

/** What Node is given to run a bundle. Any V8 flag voids Node's own bytecode, so only a large cluster pays that. */
export const nodeArguments = (distDirectory: string, bundle: string, isLarge = false): string[] => [
  ...(isLarge && HOLDS_EVERY_POD.has(bundle) ? LARGE_HEAP : []),
  join(distDirectory, "warm-start.cjs"),
  join(distDirectory, `${bundle}.cjs`),
];
