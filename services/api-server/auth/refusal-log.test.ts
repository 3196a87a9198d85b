import { expect, test } from "vitest";
import { FakeClock } from "#base/fake-clock";
import { RefusalLog } from "./refusal-log.ts";
import { POD_UID_KEY } from "./user.ts";

const request = (pod, path) => ({ user: { extra: { [POD_UID_KEY]: [pod] } }, verb: "get", path });

test("one pod cannot push out another's refusals, and many pods push out the oldest", async () => {
  const log = new RefusalLog(new FakeClock());
  const pods = async () => (await log.list(async () => false)).map(({ podUid }) => podUid);
  log.record(request("quiet", "/a"), "no");
  for (let i = 0; i < 5000; i++) log.record(request("noisy", `/${i}`), "no");
  expect(await pods()).toEqual(["quiet", ...Array(50).fill("noisy")]);
  for (let i = 0; i < 5000; i++) log.record(request(`pod-${i}`, "/a"), "no");
  expect(await pods()).toEqual(Array.from({ length: 2000 }, (_, i) => `pod-${3000 + i}`));
});
