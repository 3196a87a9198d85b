import { expect, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { ApiError } from "#kube/api-error";
import { aNode, aPod } from "#kube/objects.fixtures";
import { EventRecorder, normal, warning } from "./event-recorder.ts";

const pod = aPod("web", { metadata: { namespace: "demo" } });
const backOff = warning("BackOff", "Back-off restarting failed container");

/** `server.link` is "up", "refused", "replies lost" or "silent". */
function recording() {
  const deps = testDeps();
  const stored = new Map();
  const server = { link: "up", writes: 0 };
  const write = async (name, change, mustExist) => {
    server.writes += 1;
    if (server.link === "silent") await new Promise(() => {});
    if (server.link !== "refused") {
      if (stored.has(name) !== mustExist)
        throw new ApiError(400, mustExist ? "NotFound" : "AlreadyExists", name);
      stored.set(name, { ...stored.get(name), ...change });
    }
    if (server.link !== "up") throw new ApiError(503, "ServiceUnavailable", "gone");
    return stored.get(name);
  };
  const direct = () => ({
    createWithoutResult: (_events, event) => write(event.metadata.name, event, false),
    patch: (_events, { name }, patch) => write(name, patch, true),
  });
  const recorder = new EventRecorder({ direct }, { component: "kubelet", host: "node-1" }, deps);
  const eventsAfter = (ms) => deps.clock.advance(ms).then(() => [...stored.values()]);
  return { recorder, server, stored, eventsAfter };
}

test("an Event with an action takes the newer form, and counts its repeats in a series", async () => {
  const { recorder, eventsAfter } = recording();
  const note = { ...warning("FailedScheduling", "no room"), action: "Scheduling" };
  recorder.record(pod, note);
  const [first] = await eventsAfter(5000);
  expect(first).toMatchObject({ ...note, eventTime: "2026-01-01T00:00:00.000000Z", series: undefined });
  expect([first.source, first.count, first.firstTimestamp]).toEqual([{}, undefined, undefined]);
  recorder.record(pod, note);
  expect(await eventsAfter(0)).toMatchObject([
    { count: undefined, series: { count: 2, lastObservedTime: "2026-01-01T00:00:05.000000Z" } },
  ]);
});

test("counts repeats on one Event, a burst of them in two writes", async () => {
  const { recorder, server, eventsAfter } = recording();
  recorder.record(pod, backOff);
  await eventsAfter(5000);
  for (let i = 0; i < 10; i++) recorder.record(pod, backOff);
  expect(await eventsAfter(0)).toMatchObject([
    {
      ...backOff,
      metadata: { namespace: "demo" },
      involvedObject: { kind: "Pod", name: "web", uid: "uid-web" },
      source: { component: "kubelet", host: "node-1" },
      count: 11,
      firstTimestamp: "2026-01-01T00:00:00Z",
      lastTimestamp: "2026-01-01T00:00:05Z",
    },
  ]);
  expect(server.writes).toBe(3);
});

test("keeps different notes and namesakes apart, named in the order of recording", async () => {
  const { recorder, eventsAfter } = recording();
  const others = [
    { message: "x" },
    { reason: "x" },
    { type: "Normal" },
    { fieldPath: "spec.containers{app}" },
  ];
  for (const difference of [{}, ...others]) recorder.record(pod, { ...backOff, ...difference });
  recorder.record(aPod("web", { metadata: { namespace: "demo", uid: "another" } }), backOff);
  const names = (await eventsAfter(0)).map(({ metadata }) => metadata.name);
  expect(names).toHaveLength(6);
  expect(names).toEqual(names.toSorted());
});

test.each(["refused", "replies lost", "expired"])(
  "the next repeat makes up for a write that was %s",
  async (fate) => {
    const { recorder, server, stored, eventsAfter } = recording();
    if (fate !== "expired") server.link = fate;
    recorder.record(pod, backOff);
    await eventsAfter(0);
    if (fate === "expired") stored.clear();
    server.link = "up";
    recorder.record(pod, backOff);
    expect(await eventsAfter(2000)).toMatchObject([{ count: 2, reason: "BackOff" }]);
  },
);

test("a node's event goes to the default namespace, under a valid name however long", async () => {
  const { recorder, eventsAfter } = recording();
  recorder.record(aNode(`${"n".repeat(235)}-${"n".repeat(17)}`), normal("Starting", "Starting kubelet."));
  const [{ metadata }] = await eventsAfter(0);
  expect(metadata).toEqual({ namespace: "default", name: expect.stringMatching(/^n{235}\.[0-9a-f]{16}$/) });
});

test("has at most 2,000 writes open to a silent server", () => {
  const { recorder, server } = recording();
  server.link = "silent";
  for (let i = 0; i < 2010; i++) recorder.record(aPod(`web-${i}`), backOff);
  expect(server.writes).toBe(2000);
});

test.each([
  { outageMs: 600_000, counts: [2] },
  { outageMs: 3_700_000, counts: [] },
])("after an outage of $outageMs ms, its events have the counts $counts", async ({ outageMs, counts }) => {
  const { recorder, server, eventsAfter } = recording();
  server.link = "refused";
  recorder.record(pod, backOff);
  recorder.record(pod, backOff);
  await eventsAfter(outageMs);
  server.link = "up";
  expect((await eventsAfter(2000)).map(({ count }) => count)).toEqual(counts);
});

test("past 25 of a type on an object, one in five minutes is written, with the whole count", async () => {
  const { recorder, eventsAfter } = recording();
  const countsAfterOneMore = async (waitMs) => {
    await eventsAfter(waitMs);
    recorder.record(pod, backOff);
    return (await eventsAfter(0)).map(({ count }) => count);
  };
  for (let i = 0; i < 24; i++) await countsAfterOneMore(0);
  expect(await countsAfterOneMore(0)).toEqual([25]);
  expect(await countsAfterOneMore(299_000)).toEqual([25]);
  expect(await countsAfterOneMore(2000)).toEqual([27]);
  recorder.record(pod, normal("Started", "Started container app"));
  expect(await countsAfterOneMore(0)).toEqual([27, 1]);
});

test("from the tenth message with one reason, events are combined, until ten quiet minutes", async () => {
  const { recorder, eventsAfter } = recording();
  for (let i = 1; i <= 12; i++) recorder.record(pod, normal("SuccessfulCreate", `Created pod: ${i}`));
  expect((await eventsAfter(601_000)).slice(8)).toMatchObject([
    { message: "Created pod: 9", count: 1 },
    { message: "(combined from similar events): Created pod: 12", count: 3 },
  ]);
  recorder.record(pod, normal("SuccessfulCreate", "Created pod: 13"));
  expect((await eventsAfter(0)).at(-1).message).toBe("Created pod: 13");
});
