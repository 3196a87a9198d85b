import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { testFolder } from "../support/folders.ts";
import { attempt, KUBEDRILL, run } from "../support/programs.ts";
import { offersOf } from "./shells.ts";

/** The help pages by command, such as "node add". */
async function helpPages(...words) {
  const page = await run(KUBEDRILL, [...words, "--help"]);
  const pages = { [words.join(" ")]: page };
  if (!/^Usage: .*\[command\]$/m.test(page)) return pages;
  for (const name of await offersOf.bash([...words, ""].join(" ")))
    Object.assign(pages, await helpPages(...words, name));
  return pages;
}

test("every command's help has an example", async () => {
  const pages = await helpPages();
  expect(Object.keys(pages)).toEqual(expect.arrayContaining(["", "kubectl", "node", "node add"]));
  expect(Object.keys(pages).filter((name) => !/^Examples?:\n {2}kubedrill /m.test(pages[name]))).toEqual([]);
});

test("doctor passes here, and names the fix for what is missing", async () => {
  const folder = testFolder();
  expect(await run(KUBEDRILL, ["doctor"], { env: { KUBEDRILL_HOME: folder } })).toMatch(
    /^ok +namespaces +a trial container ran/m,
  );

  writeFileSync(join(folder, "file"), "");
  const env = { KUBEDRILL_HOME: join(folder, "file", "home"), KUBEDRILL_NATS_SERVER: folder };
  const { code, stdout } = await attempt(KUBEDRILL, ["doctor"], { env });
  expect(code).toBe(2);
  expect(stdout).toMatch(/^missing +state folder .*set KUBEDRILL_HOME/m);
  expect(stdout).toMatch(/^missing +nats-server .*is not a program; correct it/m);
});
