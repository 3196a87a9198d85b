import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { testFolder } from "../support/folders.ts";
import { attempt, KUBEDRILL, PROJECT, startProgram } from "../support/programs.ts";

/** The library's web app, for a drill of a test's own. */
export const WEB_APP = { variables: { replicas: 2 }, manifests: join(PROJECT, "drills/apps/web.yaml") };

/** A folder for one test's drill, reports and clusters. `drill` is a library name or the file's content. */
export function drillWorkspace(drill) {
  const folder = testFolder();
  const [home, out, file] = ["home", "out", "test.drill.yaml"].map((name) => join(folder, name));
  if (typeof drill === "object") writeFileSync(file, stringify(drill));
  const args = ["run", typeof drill === "object" ? file : drill, "--out", out];
  const env = { KUBEDRILL_HOME: home };
  const records = () =>
    readdirSync(out, { recursive: true })
      .filter((path) => path.endsWith("run.json"))
      .sort()
      .map((path) => JSON.parse(readFileSync(join(out, path), "utf8")));
  return {
    home,
    args,
    env,
    records,
    clusters: () => (existsSync(home) ? readdirSync(home) : []),
    start: () => startProgram(KUBEDRILL, args, env),
    async run(...flags) {
      const result = await attempt(KUBEDRILL, [...args, ...flags], { env });
      return { ...result, record: existsSync(out) ? records()[0] : undefined };
    },
  };
}
