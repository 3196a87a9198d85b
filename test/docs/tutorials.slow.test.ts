// A new user with no privileges follows each tutorial in a fresh clone. It needs a quiet machine.
// What the commands printed is left in .cache/tutorials/, from which to renew a page.
import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { makeRepository, newUser, NODES, useSharedFolder } from "../install/new-user.ts";
import { PROJECT } from "../support/programs.ts";
import { showsOutput, stepsOf, TUTORIALS, tutorialText } from "./tutorial-page.ts";

const TRANSCRIPTS = join(PROJECT, ".cache/tutorials");

const DIGEST = /sha256:[0-9a-f]{64}/g;
const STEP_TIME = /^ +\d+:\d\d /gm;
const NODE_NAME = /\bnode-\d\b/g;
const POD_SUFFIX = /-[0-9a-z]{8,10}-[0-9a-z]{5}\b/g;
const DURATION = /(?<=\b(?:in|first|last) )(\d+m)?[\d.]+(ms|m| ?s)\b|(?<= {3})\d+s$/gm;
const REQUEST_COUNT = /\d+ requests?(?= failed)|\d+ requests? w(as|ere)/g;
/** By luck, no request may go to the killed pod. */
const EXCUSED_COUNTS = /(\d+ of \d+ failed in the first \S+ of the pod kill; )?\d+ of \d+(?= failed)/g;

/** What may differ between a page's output and another run's. */
const VARYING = {
  "first-verdict": [DIGEST, /[\d.]+ MiB/g, EXCUSED_COUNTS, REQUEST_COUNT, DURATION],
  "gate-a-pull-request": [],
  "tune-an-autoscaler": [],
  "test-an-operator": [STEP_TIME, NODE_NAME, POD_SUFFIX, DURATION, REQUEST_COUNT],
};

const shared = useSharedFolder();
let user, repository;

beforeAll(async () => {
  user = await newUser(shared, { node: NODES.oldest });
  repository = await makeRepository(join(shared, "repository"));
  mkdirSync(TRANSCRIPTS, { recursive: true });
}, 600_000);

/** Gives a function that runs commands until one fails. As in a terminal, the folder and variables carry over. */
function openTerminal(folder) {
  const state = `"${folder}.terminal"`;
  const keep = `trap '{ printf "cd %q\\n" "$PWD"; export -p; } >${state}' EXIT`;
  return (commands) =>
    user.attempt(`exec 2>&1; set -o pipefail; [ ! -e ${state} ] || . ${state}; ${keep}\n${commands}`, folder);
}

test.each(TUTORIALS)("%s", async (name) => {
  const clone = join(user.home, `clone for ${name}`);
  await user.run(`git clone -q "${repository}" "${clone}"`);
  onTestFinished(() =>
    user.attempt("bin/kubedrill down --name tutorial; bin/kubedrill image remove --all", clone),
  );
  const type = openTerminal(clone);
  const transcript = [];

  for (const { save, quote, content, commands, shown, code } of stepsOf(tutorialText(name))) {
    if (save) expect(await type(`cat >${save} <<'EOF'\n${content}EOF`)).toMatchObject({ code: 0 });
    else if (quote) expect((await type(`cat ${quote}`)).stdout).toBe(content);
    else {
      const result = await type(commands);
      const run = `${commands.replace(/^(?=.)/gm, "$ ")}${result.stdout}[exit code ${result.code}]\n`;
      transcript.push(run);
      writeFileSync(join(TRANSCRIPTS, `${name}.txt`), transcript.join("\n"));
      expect.soft(result.code, run).toBe(code);
      if (shown === undefined) continue;
      const isShown = showsOutput(shown, result.stdout, VARYING[name]);
      expect.soft(isShown, `The page shows:\n${shown}\nThe run was:\n${run}`).toBe(true);
    }
  }

  // The page's last commands leave nothing behind.
  expect(readdirSync(user.home).filter((file) => file.includes("tutorial"))).toEqual([]);
  expect(existsSync(join(clone, "examples/shop.tar"))).toBe(false);
  expect(await user.run("git status --porcelain", clone)).toBe("");
  expect(JSON.parse(await user.run("bin/kubedrill image list -o json", clone))).toEqual([]);
  expect(await user.run("bin/kubedrill down --name tutorial", clone)).toContain("was not running");
});
