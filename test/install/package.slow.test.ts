import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, expect, test } from "vitest";
import { PROJECT, run } from "../support/programs.ts";

const folder = mkdtempSync(join(tmpdir(), "kubedrill test "));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

const SOURCES = {
  tarball: async () => {
    const output = await run("npm", ["pack", "--pack-destination", folder], { cwd: PROJECT });
    return join(folder, output.trim().split("\n").at(-1));
  },
  "git URL": async () => `git+${pathToFileURL(PROJECT)}`,
};

test.each(Object.keys(SOURCES))(
  "the %s installs in a path with spaces, and runs a cluster, a drill and the API",
  async (source) => {
    const cwd = join(folder, source);
    mkdirSync(cwd);
    writeFileSync(join(cwd, "package.json"), "{}");
    const options = { cwd, env: { KUBEDRILL_HOME: join(cwd, "state") }, timeout: 600_000 };
    const kubedrill = (...args) => run("npx", ["--no", "--", "kubedrill", ...args], options);
    await run("npm", ["install", await SOURCES[source]()], options);

    expect(await kubedrill("up", "--sample").finally(() => kubedrill("down"))).toContain("namespace demo");
    expect(await kubedrill("run", "drain-blocked")).toContain("PASS");
    const script =
      'import { startCluster } from "kubedrill"; const c = await startCluster({ nodes: 1 }); console.log(c.name); await c.dispose();';
    expect(await run("node", ["--input-type=module", "-e", script], options)).toMatch(/^test-/);
  },
);
