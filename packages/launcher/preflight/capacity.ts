// What `doctor` says of the CPU and the memory that kubedrill may use.
const MIN_MEMORY_BYTES = 2 * 2 ** 30;

interface Capacity {
  readonly cores: number;
  readonly load: number;
  readonly machineBytes: number;
  /** The memory limit of this process's cgroup, as in a container. With no limit it is absent, 0 or very large. */
  readonly limitBytes?: number;
}

export function describeCapacity({ cores, load, machineBytes, limitBytes = 0 }: Capacity): {
  readonly state: "ok" | "limited";
  readonly detail: string;
} {
  const isLimited = limitBytes > 0 && limitBytes < machineBytes;
  const bytes = isLimited ? limitBytes : machineBytes;
  const memory = `${isLimited ? "a memory limit of " : ""}${(bytes / 2 ** 30).toFixed(1)} GiB`;
  const found = `${cores} cores at load ${load.toFixed(1)}, ${memory}`;
  if (bytes < MIN_MEMORY_BYTES) {
    const remedy = isLimited && machineBytes >= MIN_MEMORY_BYTES ? "raise the limit to" : "get";
    return { state: "limited", detail: `${found}; use fewer nodes, or ${remedy} 2 GiB` };
  }
  if (load < cores) return { state: "ok", detail: found };
  return { state: "limited", detail: `${found}; drills will be inconclusive until other work ends` };
}
