import { describe, expect, test } from "vitest";
import { findProgram } from "#toolbox/programs";
import { suiteFolder, writeFiles } from "../support/folders.ts";
import { offersOf } from "./shells.ts";

const folder = writeFiles(suiteFolder(), { "notes.yaml": "" });

describe.each(Object.keys(offersOf))("%s", (shell) => {
  test.skipIf(!findProgram(shell)).each([
    ["par", ["partition"]],
    ["-n demo node ", ["add", "remove"]],
    ["up --iso", ["--isolation"]],
    ["up --isolation n", ["namespaces", "none"]],
    ["inject deploy/web c", ["clear", "crash"]],
    // Bash adds files itself, when it is offered nothing.
    ["up -f ", shell === "bash" ? [] : ["notes.yaml"]],
  ])("completes %j", async (line, offers) => {
    expect(await offersOf[shell](line, folder)).toEqual(offers);
  });
});
