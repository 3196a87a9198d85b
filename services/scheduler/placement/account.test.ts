import { expect, test } from "vitest";
import { Accounts } from "./account.ts";

test("the pod decided longest ago is forgotten first", () => {
  const accounts = new Accounts(2);
  for (const uid of ["a", "b", "a", "c"]) accounts.keep(uid, uid);
  expect(["a", "b", "c"].map((uid) => accounts.get(uid))).toEqual(["a", undefined, "c"]);
});
