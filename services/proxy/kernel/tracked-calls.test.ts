import { expect, test } from "vitest";
import { FakeClock } from "#base/fake-clock";
import { trackedCalls } from "./tracked-calls.ts";

const CALL = { from: "10.244.1.2", to: "10.96.0.5", podIp: "10.244.2.2" };

const line = (state, port, from = CALL.from) =>
  `tcp      6 119 ${state} src=${from} dst=${CALL.to} sport=${port} dport=80 ${state === "SYN_SENT" ? "[UNREPLIED] " : ""}` +
  `src=${CALL.podIp} dst=${from} sport=8080 dport=${port} mark=0 use=1\n`;

/** Gives a function that reports on a node whose table has these lines, two seconds after the last report. */
function aNode() {
  const clock = new FakeClock();
  let listing = "";
  const dead = { nodeIndex: 2, namespace: { conntrack: () => Promise.reject(new Error("no such process")) } };
  const take = trackedCalls(
    () => [{ nodeIndex: 1, namespace: { conntrack: async () => listing } }, dead],
    clock,
  );
  return async (...lines) => {
    listing = lines.join("");
    await clock.advance(2000);
    return take();
  };
}

test("a connection is new once, open while it is established, and left out if it is a probe's", async () => {
  const report = aNode();
  const kept = line("ESTABLISHED", 1);
  expect(await report(kept, line("TIME_WAIT", 2))).toEqual({
    overMs: 0,
    calls: [{ ...CALL, count: 0, open: 1, failures: {} }],
  });
  expect(
    await report(kept, line("TIME_WAIT", 2), line("TIME_WAIT", 3), line("ESTABLISHED", 4, "10.244.1.1")),
  ).toEqual({ overMs: 2000, calls: [{ ...CALL, count: 1, open: 1, failures: {} }] });
});

test("a connection fails once, when it is still unanswered at the next report", async () => {
  const report = aNode();
  const [old, lost] = [line("SYN_SENT", 1), line("SYN_SENT", 2)];
  await report(old);
  expect((await report(old, lost, line("SYN_SENT", 3))).calls).toMatchObject([{ count: 2, failures: {} }]);
  expect((await report(old, lost, line("TIME_WAIT", 3))).calls[0].failures).toEqual({ timeout: 1 });
  expect((await report(old, lost)).calls).toEqual([]);
});

test("a table that cannot be read anywhere is an error, and not an absence of calls", async () => {
  const site = { namespace: { conntrack: () => Promise.reject(new Error("gone")) } };
  await expect(trackedCalls(() => [site], new FakeClock())()).rejects.toThrow("cannot be read");
});
