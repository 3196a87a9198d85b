import { createRequire } from "node:module";
import { sum } from "#base/collections";
import { UserError } from "#base/errors";
import { systemClock } from "#base/system-clock";
import { systemRandom } from "#base/system-random";
import { printable } from "#base/text";
import type { ClusterSettings as FileSettings } from "#cluster-file/schema";
import { startInteractiveSession } from "#drill/interactive-session";
import type { OptionName } from "#faults/options";
import { packageFile } from "#host/package-files";
import { LiveDriver } from "#launcher/live-driver";
import { latencySummary } from "#load/latency-buckets";
import { failuresByCause, type SecondResult } from "#load/results";
import type { ImageRule as FileImageRule } from "#protocol/settings/image-rules";
import type { Cluster, ClusterSettings, FaultOptions, ImageRule, LoadResult } from "./types.d.ts";

type UnsharedKeys<A, B> = Exclude<keyof A, keyof B> | Exclude<keyof B, keyof A>;
type MustBeEmpty<T extends never> = T;
/** Fails to compile if the published types and the schemas, which are written separately, differ in a key. */
export type KeysMatchSchemas = [
  MustBeEmpty<UnsharedKeys<ClusterSettings, Omit<FileSettings, "speed" | "store">>>,
  MustBeEmpty<UnsharedKeys<ImageRule, FileImageRule>>,
  MustBeEmpty<Exclude<OptionName, keyof FaultOptions>>,
];

function remark(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

function resultOf(seconds: readonly SecondResult[]): LoadResult {
  const sent = sum(seconds, (second) => second.sent);
  const failed = sum(seconds, (second) => second.failed);
  return {
    sent,
    ok: sent - failed,
    failed,
    late: sum(seconds, ({ late }) => late),
    failuresByCause: failuresByCause(seconds),
    latencyMs: latencySummary(seconds.map(({ latencyBuckets }) => latencyBuckets)),
  };
}

/** Throws on a Node.js that is too old, as bin/kubedrill does for the command. */
function refuseOldNode(): void {
  const { refusalOf } = createRequire(packageFile("package.json"))("./bin/node-version.cjs") as {
    refusalOf: (version: string) => string | undefined;
  };
  const refusal = refusalOf(process.versions.node);
  if (refusal) throw new UserError(refusal);
}

/** Starts a live cluster. Each of its methods is a drill step, which the drill engine checks and runs. */
export async function startCluster(settings: ClusterSettings = {}): Promise<Cluster> {
  refuseOldNode();
  const driver = new LiveDriver(systemClock(), systemRandom);
  const { cluster, step, load, dispose } = await startInteractiveSession(driver, {
    settings,
    base: process.cwd(),
    remark,
  });
  return {
    name: cluster.name,
    kubeconfig: cluster.kubeconfig,
    step,
    dispose,
    apply: (...manifests) => step({ apply: manifests }),
    settled: (object, options) => step({ wait: { ...options, settled: object } }),
    fault: (verb, target, options) => step({ [verb]: { ...options, target } }),
    mend: (verb, target, options) => step({ [verb]: { ...options, target } }),
    inject: (target, fault, options) => step({ inject: { ...options, target, fault } }),
    load: async (target, keys) => resultOf(await load(target, keys)),
  };
}
