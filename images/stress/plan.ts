// Two images are called stress. One is the classic tool (--cpu, --vm); the other has Go flags (-cpus, -mem-total).
import { UserError } from "#base/errors";
import { parseBytes } from "#protocol/settings/stand-in-profile";
import { Flags } from "../shared/flags.ts";

interface StressPlan {
  readonly busyThreads: number;
  readonly memoryBytes: number;
  /** Set if the memory is allocated in steps, with a pause after each. */
  readonly step?: { readonly bytes: number; readonly pauseMs: number };
  readonly timeoutMs?: number;
}

const MAX_WORKERS = 64;
const GO_FLAGS = {
  cpus: "0",
  "mem-total": "0",
  "mem-alloc-size": "4Ki",
  "mem-alloc-sleep": "1ms",
  logtostderr: true,
};
const CLASSIC_FLAGS = {
  cpu: "0",
  vm: "0",
  "vm-bytes": "256M",
  "vm-hang": "",
  "vm-keep": false,
  timeout: "0",
  quiet: false,
  verbose: false,
};
const SHORT_NAMES = { c: "cpu", m: "vm", t: "timeout", q: "quiet", v: "verbose" } as const;

const scaled =
  (units: Readonly<Record<string, number>>) =>
  (text: string): number | undefined => {
    const [, amount, suffix = ""] = /^(\d+)([a-z]?)$/.exec(text.toLowerCase()) ?? [];
    const unit = units[suffix];
    return amount === undefined || unit === undefined ? undefined : Number(amount) * unit;
  };
const classicBytes = scaled({ "": 1, b: 1, k: 2 ** 10, m: 2 ** 20, g: 2 ** 30 });
const classicMs = scaled({ "": 1e3, s: 1e3, m: 6e4, h: 3.6e6, d: 8.64e7 });

function goPlan(args: readonly string[]): StressPlan {
  const flags = new Flags(args, GO_FLAGS);
  return {
    busyThreads: flags.integer("cpus", 0, MAX_WORKERS),
    memoryBytes: flags.read("mem-total", "a quantity such as 150Mi", parseBytes),
    step: {
      bytes: flags.read("mem-alloc-size", "a quantity such as 10Mi", (text) => parseBytes(text) || undefined),
      pauseMs: flags.durationMs("mem-alloc-sleep"),
    },
  };
}

function classicPlan(args: readonly string[]): StressPlan {
  const flags = new Flags(args, CLASSIC_FLAGS, SHORT_NAMES);
  const cpu = flags.integer("cpu", 0, MAX_WORKERS);
  const vm = flags.integer("vm", 0, MAX_WORKERS);
  if (cpu + vm === 0) throw new UserError("nothing to do: give --cpu or --vm");
  // Without --vm-hang, a memory worker keeps touching its pages, and so is busy too.
  const hangs = flags.text("vm-hang") !== "" && flags.read("vm-hang", "seconds", classicMs) >= 0;
  return {
    busyThreads: cpu + (hangs ? 0 : vm),
    memoryBytes: vm * flags.read("vm-bytes", "a size such as 250M", classicBytes),
    timeoutMs: flags.read("timeout", "a time such as 30s", classicMs) || undefined,
  };
}

export function planStress(args: readonly string[]): StressPlan {
  const isGo =
    args.every((word) => !word.startsWith("-")) || args.some((word) => /^--?(cpus|mem-)/.test(word));
  return isGo ? goPlan(args) : classicPlan(args);
}
