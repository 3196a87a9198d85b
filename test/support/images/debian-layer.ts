// Layers made of Debian's packages, without root. No package's script runs, so a recipe writes what those would.
import { createHash } from "node:crypto";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { run } from "../programs.ts";

const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "kubedrill", "test-layers");
/** Debian's essential packages, which others need without saying so, as far as entrypoints use them. */
const BASE = ["base-files", "bash", "coreutils", "dash", "findutils", "grep", "libc-bin", "sed", "gosu"];
/** Large dependencies that none of the tests' programs loads. */
const UNUSED = /^(libllvm|libz3|perl|libperl|locales|systemd_)/;

/** The files of these packages and of all that they depend on, apart from the packages in `except`. */
async function build(file, packages, except) {
  const scratch = mkdtempSync(join(CACHE, "build-"));
  try {
    const [debs, root, status] = ["debs", "root", "status"].map((name) => join(scratch, name));
    mkdirSync(join(debs, "partial"), { recursive: true });
    writeFileSync(status, "");
    const options = [
      `Dir::State::status=${status}`,
      `Dir::Cache::archives=${debs}`,
      "Debug::NoLocking=1",
      "APT::Sandbox::User=root",
    ];
    const apt = (...args) =>
      run("apt-get", [...options.flatMap((each) => ["-o", each]), "-qq", "--no-install-recommends", ...args]);
    const below = except.length > 0 ? await apt("--print-uris", "install", ...except) : "";
    await apt("--download-only", "install", ...packages);
    for (const deb of readdirSync(debs)
      .filter((name) => name.endsWith(".deb"))
      .sort()) {
      if (!UNUSED.test(deb) && !below.includes(` ${deb} `))
        await run("dpkg-deb", ["--extract", join(debs, deb), root]);
    }
    const flags = [
      "--owner=0",
      "--group=0",
      "--numeric-owner",
      "--sort=name",
      "--exclude=./usr/share/doc",
      "--exclude=./usr/share/locale",
    ];
    await run("tar", [...flags, "-C", root, "-cf", join(scratch, "layer.tar"), "."]);
    renameSync(join(scratch, "layer.tar"), file);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

async function cached(packages, except) {
  const key = createHash("sha256")
    .update(JSON.stringify([packages, except, UNUSED.source]))
    .digest("hex");
  const file = join(CACHE, `${packages[0]}-${key.slice(0, 12)}.tar`);
  mkdirSync(CACHE, { recursive: true });
  if (!existsSync(file)) await build(file, packages, except);
  return readFileSync(file);
}

/** A small Debian, and a layer with these packages on top of it. Both are built once, and then cached. */
export const debianLayers = async (...packages: string[]): Promise<Buffer[]> => [
  await cached(BASE, []),
  await cached(packages, BASE),
];
