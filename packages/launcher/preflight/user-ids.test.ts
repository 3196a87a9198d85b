import { expect, test } from "vitest";
import { describeIds } from "./user-ids.ts";

const detailFor = (problem, grants = "") =>
  describeIds({ kind: "one", problem, detail: "why" }, { user: "ann", manager: "apt", grants }).detail;

test("the range that doctor suggests overlaps no other user's", () => {
  expect(detailFor("no-range")).toContain(
    "sudo usermod --add-subuids 100000-165535 --add-subgids 100000-165535 ann",
  );
  expect(detailFor("no-range", "bob:300000:65536\ncy:100000:65536\n")).toContain(
    "--add-subuids 365536-431071 ",
  );
});

test("a user who has a range is told to install newuidmap", () => {
  expect(detailFor("no-newuidmap")).toMatch(/; run `sudo apt-get install uidmap`$/);
});
