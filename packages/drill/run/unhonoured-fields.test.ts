import { expect, test } from "vitest";
import { unhonouredFieldWarnings } from "./unhonoured-fields.ts";

test("pods with the same NoEffect event share one warning", () => {
  const events = [
    ...["pod/a", "pod/b", "pod/b", "pod/c"].map((about) => ({
      about,
      reason: "NoEffect",
      message: "fsGroup",
    })),
    { about: "pod/a", reason: "NoEffect", message: "privileged" },
    { about: "pod/a", reason: "Unhealthy", message: "refused" },
  ];
  expect(unhonouredFieldWarnings({ events })).toEqual([
    "pod/a and 2 other pods: fsGroup",
    "pod/a: privileged",
  ]);
});
