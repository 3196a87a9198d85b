// `node warm-start.cjs BUNDLE ARGS` runs a bundle with the bytecode that an earlier run of it compiled.
// Node 22 has this built in.
import { mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join } from "node:path";
import { Script } from "node:vm";
import { systemClock } from "#base/system-clock";
import { realSeconds } from "#base/time";
import { tuneEngine } from "./engine-flags.ts";

/** By then a component has run all that its start needs. */
const WARM_AFTER = realSeconds(5);

function cached(file: string, stamp: Buffer): Buffer | undefined {
  try {
    const content = readFileSync(file);
    return content.subarray(0, stamp.length).equals(stamp) ? content.subarray(stamp.length) : undefined;
  } catch {
    return undefined;
  }
}

function keep(file: string, stamp: Buffer, script: Script): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    // Process ids repeat across namespaces.
    const draft = `${file}.${Math.random().toString(36).slice(2)}`;
    writeFileSync(draft, Buffer.concat([stamp, script.createCachedData()]), { flush: true });
    renameSync(draft, file);
  } catch {
    // An installation that cannot be written to only starts more slowly.
  }
}

/** Tells whether the cache named `use` fitted. If it did not, `whenWarm` says when to make one. */
export function runWarm(bundle: string, use: string, whenWarm: (keep: () => void) => void): boolean {
  const { mtimeMs, size } = statSync(bundle);
  // V8 itself compares only the source's length.
  const stamp = Buffer.from(`${mtimeMs} ${size}`.padEnd(64));
  const file = join(
    dirname(bundle),
    "bytecode",
    `${use}-${process.version}${process.execArgv.length > 0 ? "-flags" : ""}`,
  );
  const cachedData = cached(file, stamp);
  const source = `(function (module, exports, require, __filename, __dirname) {${readFileSync(bundle, "utf8")}\n})`;
  const script = new Script(source, { filename: bundle, cachedData });
  const wasWarm = cachedData !== undefined && !script.cachedDataRejected;
  if (!wasWarm) whenWarm(() => keep(file, stamp, script));
  const own = { exports: {} };
  (script.runInThisContext() as (...parts: unknown[]) => void)(
    own,
    own.exports,
    createRequire(bundle),
    bundle,
    dirname(bundle),
  );
  return wasWarm;
}

if (require.main === module) {
  process.argv.splice(1, 1);
  const [, bundle = "", name = ""] = process.argv;
  // A standby runs little of its bundle, and should neither hold nor decide its leader's bytecode.
  const use = basename(bundle, ".cjs") + (/^\w+\/2$/.test(name) ? "-standby" : "");
  const wasWarm = runWarm(bundle, use, (keepNow) =>
    systemClock().after(WARM_AFTER, () => {
      keepNow();
      tuneEngine();
    }),
  );
  if (wasWarm) tuneEngine();
}
