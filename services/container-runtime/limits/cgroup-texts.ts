// What a container's cgroup files say. The formats are those of the kernel's Documentation/admin-guide/cgroup-v2.rst
// and cgroup-v1/; the conversions are those of pkg/kubelet/cm/helpers_linux.go.
import type { ResourcesInit } from "#proto/node";
import { PERIOD_MS } from "./cpu-budget.ts";

export interface CgroupUsage {
  readonly memoryBytes: number;
  /** The part of `memoryBytes` that is files in memory. */
  readonly fileBytes: number;
  readonly peakBytes: number;
  readonly cpuMs: number;
  readonly cpuPeriods: number;
  readonly throttledPeriods: number;
  readonly throttledMs: number;
}

export const NO_USAGE: CgroupUsage = {
  memoryBytes: 0,
  fileBytes: 0,
  peakBytes: 0,
  cpuMs: 0,
  cpuPeriods: 0,
  throttledPeriods: 0,
  throttledMs: 0,
};

/** The text of each file, by name. A name starts with its controller. */
export type CgroupTexts = Readonly<Record<string, string | number>>;

/** The files of one version of cgroups. */
export interface CgroupFormat {
  limits(resources: ResourcesInit): CgroupTexts;
  usage(usage: CgroupUsage, resources: ResourcesInit): CgroupTexts;
}

const PAGE_BYTES = 4096;
const PERIOD_MICROS = PERIOD_MS * 1000;
const MIN_QUOTA_MICROS = 1000;
const [MIN_SHARES, MAX_SHARES] = [2, 262_144];
/** The largest signed 64-bit number that is a whole number of pages. */
const V1_UNLIMITED = "9223372036854771712";

const memoryLimitOf = ({ memoryLimitBytes }: ResourcesInit): number | undefined =>
  memoryLimitBytes ? Math.floor(memoryLimitBytes / PAGE_BYTES) * PAGE_BYTES : undefined;

const quotaOf = ({ cpuLimitMillis }: ResourcesInit): number | undefined =>
  cpuLimitMillis ? Math.max(MIN_QUOTA_MICROS, Math.round(cpuLimitMillis * PERIOD_MS)) : undefined;

const sharesOf = ({ cpuRequestMillis }: ResourcesInit): number =>
  Math.min(MAX_SHARES, Math.max(MIN_SHARES, Math.floor(((cpuRequestMillis ?? 0) * 1024) / 1000)));

const table = (rows: CgroupTexts): string =>
  Object.entries(rows)
    .map(([name, value]) => `${name} ${value}`)
    .join("\n");

const micros = (ms: number): number => Math.round(ms * 1000);
/** As text, since a number of nanoseconds can be too large for a double to hold exactly. */
const nanos = (ms: number): string => (BigInt(micros(ms)) * 1000n).toString();

/** `cpus` lists the host's processors that containers may run on, as in `0-3`. */
export const cgroupV1 = (cpus: string): CgroupFormat => ({
  limits(resources) {
    const memory = memoryLimitOf(resources) ?? V1_UNLIMITED;
    return {
      "memory.limit_in_bytes": memory,
      "memory.memsw.limit_in_bytes": memory,
      "memory.soft_limit_in_bytes": V1_UNLIMITED,
      "memory.use_hierarchy": 1,
      "cpu.cfs_quota_us": quotaOf(resources) ?? -1,
      "cpu.cfs_period_us": PERIOD_MICROS,
      "cpu.shares": sharesOf(resources),
      "cpuset.cpus": cpus,
    };
  },
  usage({ memoryBytes, fileBytes, peakBytes, cpuMs, cpuPeriods, throttledPeriods, throttledMs }, resources) {
    const limit = memoryLimitOf(resources) ?? V1_UNLIMITED;
    const own = {
      cache: fileBytes,
      rss: memoryBytes - fileBytes,
      shmem: fileBytes,
      inactive_file: 0,
      active_file: 0,
    };
    const totals = Object.fromEntries(Object.entries(own).map(([name, bytes]) => [`total_${name}`, bytes]));
    return {
      "memory.usage_in_bytes": memoryBytes,
      "memory.memsw.usage_in_bytes": memoryBytes,
      "memory.max_usage_in_bytes": peakBytes,
      "memory.stat": table({
        ...own,
        hierarchical_memory_limit: limit,
        hierarchical_memsw_limit: limit,
        ...totals,
      }),
      "cpu.stat": table({
        nr_periods: cpuPeriods,
        nr_throttled: throttledPeriods,
        throttled_time: nanos(throttledMs),
      }),
      "cpuacct.usage": nanos(cpuMs),
    };
  },
});

export const CGROUP_V2: CgroupFormat = {
  limits: (resources) => ({
    "cgroup.controllers": "cpuset cpu io memory pids",
    "memory.max": memoryLimitOf(resources) ?? "max",
    "memory.high": "max",
    "memory.swap.max": 0,
    "memory.swap.current": 0,
    "cpu.max": `${quotaOf(resources) ?? "max"} ${PERIOD_MICROS}`,
    "cpu.weight": 1 + Math.floor(((sharesOf(resources) - MIN_SHARES) * 9999) / (MAX_SHARES - MIN_SHARES)),
  }),
  usage: ({ memoryBytes, fileBytes, peakBytes, cpuMs, cpuPeriods, throttledPeriods, throttledMs }) => ({
    "memory.current": memoryBytes,
    "memory.peak": peakBytes,
    "memory.stat": table({
      anon: memoryBytes - fileBytes,
      file: fileBytes,
      shmem: fileBytes,
      inactive_file: 0,
      active_file: 0,
    }),
    "cpu.stat": table({
      usage_usec: micros(cpuMs),
      user_usec: micros(cpuMs),
      system_usec: 0,
      nr_periods: cpuPeriods,
      nr_throttled: throttledPeriods,
      throttled_usec: micros(throttledMs),
    }),
  }),
};
