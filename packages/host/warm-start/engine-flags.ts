import { setFlagsFromString } from "node:v8";

/** V8 flags for Node 20. Later versions have a cheap middle tier of compiler, and name these flags differently. */
const NODE_20_FLAGS = [
  // By default, a burst of a few seconds spends as much CPU on optimizing its code as on running it.
  "--interrupt-budget=500000",
  // A process that has gone quiet gains little from a second and a third collection.
  "--memory-reducer-single-gc",
];

/** Sets the V8 flags. Load and save bytecode first: V8 rejects bytecode that was made under other flags. */
export function tuneEngine(): void {
  if (!process.versions.node.startsWith("20.")) return;
  for (const flag of NODE_20_FLAGS) setFlagsFromString(flag);
}
