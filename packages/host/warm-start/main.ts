// `node warm-start.cjs BUNDLE ARGS` runs a bundle with the bytecode that an earlier run of it compiled.
// That takes over a fifth off a cluster's cold start, on Node 20 and on Node 26. Node's own
// `module.enableCompileCache` does not, so this loader is used on every version.
import { isAscii } from "node:buffer";
import {
  closeSync,
  mkdirSync,
  openSync,
  readFileSync,
  readSync,
  renameSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join } from "node:path";
import { Script } from "node:vm";
import { systemClock } from "#base/system-clock";
import { realSeconds } from "#base/time";
import { tuneEngine } from "./engine-flags.ts";

/** Time after which a component has compiled all that its start needs. */
const WARM_AFTER = realSeconds(5);

const BEFORE_BUNDLE = "(function (module, exports, require, __filename, __dirname) {";
const AFTER_BUNDLE = "\n})";

/** Reads a bundle as a function's text. Joining strings would copy its megabytes twice more. */
function readSource(bundle: string, size: number): string {
  const bytes = Buffer.allocUnsafeSlow(BEFORE_BUNDLE.length + size + AFTER_BUNDLE.length);
  const file = openSync(bundle, "r");
  let end = bytes.write(BEFORE_BUNDLE);
  end += readSync(file, bytes, end, size, 0);
  closeSync(file);
  end += bytes.write(AFTER_BUNDLE, end);
  return bytes.toString(isAscii(bytes) ? "latin1" : "utf8", 0, end);
}

function readBytecode(file: string, stamp: Buffer): Buffer | undefined {
  try {
    const content = readFileSync(file);
    return content.subarray(0, stamp.length).equals(stamp) ? content.subarray(stamp.length) : undefined;
  } catch {
    return undefined;
  }
}

function saveBytecode(file: string, stamp: Buffer, script: Script): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    // A process id alone is not unique, since ids repeat across PID namespaces.
    const draft = `${file}.${process.hrtime.bigint()}-${process.pid}`;
    writeFileSync(draft, Buffer.concat([stamp, script.createCachedData()]), { flush: true });
    renameSync(draft, file);
  } catch {
    // An installation that cannot be written to only starts more slowly.
  }
}

/**
 * Runs a bundle, and returns whether the bytecode saved as `cacheName` was usable. If it was not,
 * `whenWarm` is given a function that saves it, to call once the bundle has compiled what it needs.
 */
export function runWarm(bundle: string, cacheName: string, whenWarm: (save: () => void) => void): boolean {
  const { mtimeMs, size } = statSync(bundle);
  // V8 itself compares only the source's length.
  const stamp = Buffer.from(`${mtimeMs} ${size}`.padEnd(64));
  const file = join(
    dirname(bundle),
    "bytecode",
    `${cacheName}-${process.version}${process.execArgv.length > 0 ? "-flags" : ""}`,
  );
  const cachedData = readBytecode(file, stamp);
  const script = new Script(readSource(bundle, size), { filename: bundle, cachedData });
  const wasWarm = cachedData !== undefined && !script.cachedDataRejected;
  if (!wasWarm) whenWarm(() => saveBytecode(file, stamp, script));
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
  const cacheName = basename(bundle, ".cjs") + (/^\w+\/2$/.test(name) ? "-standby" : "");
  const wasWarm = runWarm(bundle, cacheName, (save) =>
    systemClock().after(WARM_AFTER, () => {
      save();
      tuneEngine();
    }),
  );
  if (wasWarm) tuneEngine();
}
