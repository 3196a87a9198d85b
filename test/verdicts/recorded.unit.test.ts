import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { PROJECT } from "../support/programs.ts";
import { readVerdicts } from "./store.ts";

test("the published verdict parity is that of the recordings", () => {
  const live = readVerdicts("live");
  const ran = Object.entries(readVerdicts("reference")).filter(([, { verdict }]) => verdict !== "left-out");
  const differing = ran.filter(([id, { verdict }]) => live[id].verdict !== verdict).map(([id]) => id);
  expect(differing).toEqual(["catalogue/job-sidecar-never-ends"]);
  for (const page of ["README.md", "docs/real-clusters.md"])
    expect(readFileSync(PROJECT + page, "utf8")).toContain(
      `${ran.length - differing.length} of ${ran.length} cases`,
    );
});
