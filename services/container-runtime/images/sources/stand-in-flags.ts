// The flags with which Node runs the stand-in. A node may run hundreds, so they trade a little speed for memory.

const NODE_FLAGS = [
  // Under load V8 would grow its young generation past a small memory limit.
  "--max-semi-space-size=1",
  "--v8-pool-size=1",
];

const V8_FLAGS = [
  // The optimizing compilers take 3 MiB, and serving a simple request is mostly system calls.
  "--no-opt",
  "--no-maglev",
  // Each helper thread would keep memory of its own.
  "--single-threaded",
  // A young generation that is collected when a fifth full never touches the rest of its 2 MiB.
  "--minor-gc-task-trigger=20",
  // The memory reducer frees 1 MiB at the CPU cost of 30 probes, and does so in all replicas at once.
  "--no-memory-reducer-for-small-heaps",
  // In a container, V8 cannot map its built-in code a second time, and would copy 1.5 MiB of it.
  "--no-short-builtin-calls",
  // A new seed for V8's hash tables is a tenth of the start-up. It would only guard the stand-in against its own load.
  "--no-rehash-snapshot",
];

/** Node refuses to start with a flag that it does not know, and promises none of V8's. */
const NEWEST_NODE_TRIED = 26;

export const standInFlags = (nodeVersion: string): string[] =>
  parseInt(nodeVersion) <= NEWEST_NODE_TRIED ? [...NODE_FLAGS, ...V8_FLAGS] : NODE_FLAGS;
