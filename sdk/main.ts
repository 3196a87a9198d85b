import { createRequire } from "node:module";
import { sum } from "#base/collections";
import { UserError } from "#base/errors";
import { systemClock } from "#base/system-clock";
import { remarksOn } from "#drill/file/drill";
import { Names } from "#drill/objects/names";
import { throwawaySettings } from "#drill/file/read-drill";
import { StepReader } from "#drill/file/step-reader";
import { createSession, sharedAbortController } from "#drill/run/session";
import { packageFile } from "#host/package-files";
import type { ClusterSettings as FileSettings } from "#cluster-file/schema";
import { latencySummary } from "#load/latency-buckets";
import { failuresByCause, type SecondResult } from "#load/results";
import type { ImageRule as FileImageRule } from "#protocol/settings/image-rules";
import { redactReport } from "#record/redaction/redact-report";
import { Redactor } from "#record/redaction/redactor";
import { checkLine } from "#report/drill-lines";
import { systemRandom } from "#base/system-random";
import { printable } from "#base/text";
import { LiveDriver } from "#launcher/live-driver";
import type { Cluster, ClusterSettings, ImageRule, LoadResult } from "./types.d.ts";

type UnsharedKeys<A, B> = Exclude<keyof A, keyof B> | Exclude<keyof B, keyof A>;
type None<T extends never> = T;
/** The published types are written apart from the schemas. This fails to compile if one lacks a key of the other. */
export type InStep = [
  None<UnsharedKeys<ClusterSettings, Omit<FileSettings, "speed" | "store">>>,
  None<UnsharedKeys<ImageRule, FileImageRule>>,
];

function remark(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

function resultOf(seconds: readonly SecondResult[]): LoadResult {
  const [sent, failed] = [sum(seconds, (second) => second.sent), sum(seconds, (second) => second.failed)];
  return {
    sent,
    ok: sent - failed,
    failed,
    late: sum(seconds, ({ late }) => late),
    failuresByCause: failuresByCause(seconds),
    latencyMs: latencySummary(seconds.map(({ latencyBuckets }) => latencyBuckets)),
  };
}

/** The command does the same in bin/kubedrill. */
function refuseOldNode(): void {
  const { refusalOf } = createRequire(packageFile("package.json"))("./bin/node-version.cjs") as {
    refusalOf: (version: string) => string | undefined;
  };
  const refusal = refusalOf(process.versions.node);
  if (refusal) throw new UserError(refusal);
}

/** Each method is a step of a drill, checked and taken by the same code. */
export async function startCluster(written: ClusterSettings = {}): Promise<Cluster> {
  refuseOldNode();
  const driver = new LiveDriver(systemClock(), systemRandom);
  const base = process.cwd();
  const names = new Names("default");
  const redactor = new Redactor();
  const settings = redactor.redactingErrors(() =>
    throwawaySettings({ value: written, locate: () => "startCluster" }, base),
  );
  // A test may also make and change objects with a client of its own.
  names.objects.unlisted = "any";
  const reader = new StepReader({ names, redactor, variables: {}, base }, settings);
  const cluster = await driver.start({ namePrefix: "test", settings, remark });
  const abortController = sharedAbortController();
  const { checker, stepRunner, recorder, context } = createSession(
    cluster,
    { names, redactor, cluster: settings },
    { driver, signal: abortController.signal },
  );
  const dispose = (): Promise<void> => {
    abortController.abort(new UserError("the cluster was disposed of"));
    return cluster.dispose();
  };
  await recorder.start(abortController.signal).catch(async (error: unknown) => {
    await dispose();
    throw error;
  });

  let steps = 0;
  const step = async (value: object): Promise<void> => {
    const source = `step ${++steps}`;
    try {
      const read = reader.step({ value, locate: () => source });
      for (const text of remarksOn([read])) remark(text);
      await stepRunner.run(read);
    } catch (error) {
      throw redactor.redactError(error);
    }
    const unmet = checker.checks.filter((check) => check.source === source && check.outcome !== "pass");
    if (unmet.length > 0)
      throw new UserError(
        redactReport(unmet, redactor)
          .map((check) => checkLine(check).trim())
          .join("\n"),
      );
  };
  return {
    name: cluster.name,
    kubeconfig: cluster.kubeconfig,
    step,
    dispose,
    apply: (...manifests) => step({ apply: manifests }),
    settled: (object, options) => step({ wait: { ...options, settled: object } }),
    fault: (verb, target, options) => step({ [verb]: { ...options, target } }),
    mend: (verb, target) => step({ [verb]: target }),
    inject: (target, fault, options) => step({ inject: { ...options, target, fault } }),
    async load(target, load) {
      const name = `${target} (${steps + 1})`;
      await step({ load: { ...load, target, name, background: false } });
      return resultOf(context.timeline.loads.find((lane) => lane.name === name)?.seconds ?? []);
    },
  };
}
