let isOff = process.execArgv.includes("--no-opt");

/**
 * Turns on V8's optimizing compiler, which the runtime turns off to save memory. Simple requests gain nothing by it,
 * but Node's own servers and clients need a third less CPU with it.
 */
export function useOptimizer(): void {
  if (isOff) process.getBuiltinModule("node:v8").setFlagsFromString("--opt");
  isOff = false;
}
