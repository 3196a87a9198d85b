import { join } from "node:path";

/** The bundles that cache every pod of the cluster, and so need a large heap in a large one. */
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
  // While a cluster fills, objects wait in queues, and V8 would take the code that makes them for code whose
  // objects are long-lived.
  "--no-allocation-site-pretenuring",
];

/**
 * Returns the arguments with which Node runs a bundle. Any V8 flag invalidates Node's built-in bytecode, so only a
 * large cluster gets flags.
 */
export const nodeArguments = (distDirectory: string, bundle: string, isLarge = false): string[] => [
  ...(isLarge && HOLDS_EVERY_POD.has(bundle) ? LARGE_HEAP : []),
  join(distDirectory, "warm-start.cjs"),
  join(distDirectory, `${bundle}.cjs`),
];
