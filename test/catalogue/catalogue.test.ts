import { expect, test } from "vitest";
import { runCatalogue } from "./runner.ts";
import { lineOf } from "./scoring.ts";
import { variantsNamed } from "./variants.ts";

/** Variants whose results show in the objects' state, however slow the host is. */
const DEFECTS = [
  "selector-misspelt",
  "cpu-request-in-cores",
  "claim-missing",
  "image-unpublished",
  "secret-missing",
];
const SOUND = ["named-ports", "job"];

test("check fails a few defects, and no sound variant", { timeout: 400_000 }, async ({ signal }) => {
  // Other tests run beside this one, so the host counts as busy.
  const verdicts = await runCatalogue(variantsNamed([...DEFECTS, ...SOUND]), {
    busy: true,
    cures: false,
    signal,
  });

  expect(verdicts.filter(({ mistake }) => mistake).map(lineOf)).toEqual([]);
  const failed = verdicts.filter(({ outcome }) => outcome === "fail").map(({ variant }) => variant.name);
  expect(failed.sort()).toEqual(DEFECTS.toSorted());
});
