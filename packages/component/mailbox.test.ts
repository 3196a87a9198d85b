import fc from "fast-check";
import { expect, test } from "vitest";
import { sampleOf, testDeps } from "#base/deps.fixtures";
import { clusterSeconds, realMs } from "#base/time";
import { runController } from "./controller.ts";
import { Mailbox } from "./mailbox.ts";

/** `passes` lists each pass as `key@ms`. */
function mailboxWith(handle = () => undefined, workers = undefined) {
  const deps = testDeps();
  const { clock } = deps;
  const startMs = clock.now().epochMs;
  const passes = [];
  const record = async (key) => {
    passes.push(`${key}@${clock.now().epochMs - startMs}`);
    return handle(key, clock, passes.length);
  };
  const mailbox = new Mailbox({ name: "test", workers, handle: record }, deps);
  return { ...deps, mailbox, passes, startMs };
}

const takes100Ms = (_key, clock) => clock.sleep(realMs(100));
const fail = () => Promise.reject(new Error("bad object"));

test("merges a burst into one pass a key, in order of arrival", async () => {
  const { mailbox, clock, passes } = mailboxWith();
  for (const key of "abaab") mailbox.add(key);
  await clock.advance(1000);
  expect(passes).toEqual(["a@0", "b@0"]);
});

test("gives a key that came in during its pass one more, behind those waiting", async () => {
  const { mailbox, clock, passes, metrics } = mailboxWith(takes100Ms, 1);
  mailbox.add("a");
  await clock.advance(10);
  for (const key of "aabc") mailbox.add(key);
  await clock.advance(0);
  expect(await sampleOf(metrics, "kubedrill_reconcile_queue_depth")).toBe(2);
  await clock.advance(1000);
  expect(passes).toEqual(["a@0", "b@100", "c@200", "a@300"]);
});

test("doubles a failing key's delay up to 30 s, while the others go on", async () => {
  const { mailbox, clock, passes, metrics } = mailboxWith((key) => (key === "bad" ? fail() : undefined), 1);
  mailbox.add("bad");
  mailbox.add("good");
  await clock.advance(101_000);
  expect(passes.slice(0, 5)).toEqual(["bad@0", "good@0", "bad@5", "bad@15", "bad@35"]);
  expect(passes.slice(-3)).toEqual(["bad@40955", "bad@70955", "bad@100955"]);
  expect(await sampleOf(metrics, "kubedrill_reconcile_errors_total")).toBe(passes.length - 1);
  expect(await sampleOf(metrics, "workqueue_retries_total")).toBe(passes.length - 1);
});

test("forgets failures after a success", async () => {
  const { mailbox, clock, passes } = mailboxWith((_key, _clock, n) =>
    [1, 2, 4].includes(n) ? fail() : undefined,
  );
  mailbox.add("a");
  await clock.advance(100);
  mailbox.add("a");
  await clock.advance(100);
  expect(passes).toEqual(["a@0", "a@5", "a@15", "a@100", "a@105"]);
});

test("wakes a key when its pass asks, unless a later pass does not", async () => {
  const { mailbox, clock, passes } = mailboxWith((_key, _clock, n) => (n < 3 ? realMs(100) : undefined));
  mailbox.add("a");
  await clock.advance(150);
  mailbox.add("a");
  await clock.advance(1000);
  expect(passes).toEqual(["a@0", "a@100", "a@150"]);
});

test("measures lag from the oldest change to the pass that succeeds, and none for a wake-up", async () => {
  const { mailbox, clock, metrics, startMs } = mailboxWith((_key, _clock, n) =>
    n === 1 ? fail() : realMs(100),
  );
  mailbox.add("a", startMs - 2000);
  mailbox.add("a", startMs - 1000);
  await clock.advance(1000);
  expect(await sampleOf(metrics, "kubedrill_reconcile_lag_seconds_count")).toBe(1);
  expect(await sampleOf(metrics, "kubedrill_reconcile_lag_seconds_sum")).toBe(2.005);
});

test("starts nothing once stopped", async () => {
  const { mailbox, clock, passes, metrics } = mailboxWith((key, time) => takes100Ms(key, time).then(fail), 1);
  mailbox.add("a");
  mailbox.add("b");
  mailbox.addAfter("c", realMs(50));
  await clock.advance(10);
  mailbox.stop();
  mailbox.add("d");
  expect(await sampleOf(metrics, "kubedrill_reconcile_queue_depth")).toBe(0);
  await clock.advance(1000);
  expect(passes).toEqual(["a@0"]);
});

test("never runs a key twice at once, exceeds its workers, or misses a last change", async () => {
  const steps = fc.array(fc.tuple(fc.constantFrom(..."abcd"), fc.nat(30), fc.boolean()), { minLength: 1 });
  const property = fc.asyncProperty(steps, async (script) => {
    const [changed, reconciled, running] = [{}, {}, []];
    const overlaps = [];
    const { mailbox, clock } = mailboxWith(async (key, time, n) => {
      if (running.includes(key) || running.length >= 2) overlaps.push(key);
      running.push(key);
      const seen = changed[key];
      await time.sleep(realMs(20));
      running.splice(running.indexOf(key), 1);
      if (script[n - 1]?.[2]) await fail();
      reconciled[key] = seen;
    }, 2);
    for (const [version, [key, pauseMs]] of script.entries()) {
      changed[key] = version;
      mailbox.add(key);
      await clock.advance(pauseMs);
    }
    await clock.advance(60_000);
    expect({ overlaps, reconciled }).toEqual({ overlaps: [], reconciled: changed });
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

test("a controller drops the actions after a failure, and times its wake-up from the plan", async () => {
  const deps = testDeps();
  const { clock } = deps;
  const startMs = clock.now().epochMs;
  const applied = [];
  runController(
    {
      name: "test",
      watch: (enqueue) => enqueue("a"),
      observe: (key) => key,
      plan: () => ({ actions: ["x", "y"], wakeIn: clusterSeconds(1) }),
      apply: (action) =>
        applied.push(`${action}@${clock.now().epochMs - startMs}`) === 1 ? fail() : takes100Ms(action, clock),
    },
    deps,
  );
  await clock.advance(1050);
  expect(applied).toEqual(["x@0", "x@5", "y@105", "x@1005"]);
});

test("past its bound it throws where no listener's catch can hide it", async () => {
  const { mailbox, clock } = mailboxWith();
  for (let key = 0; key <= 1_000_000; key++) mailbox.add(key);
  await expect(clock.advance(0)).rejects.toThrow("the test mailbox is full");
});

test("the backlog rises while a pass is stuck, and ends with it", async () => {
  const { mailbox, clock, metrics, startMs } = mailboxWith((_key, clock) => clock.sleep(realMs(9000)));
  mailbox.add("a", startMs);
  mailbox.add("a", startMs);
  await clock.advance(7000);
  expect(await sampleOf(metrics, "kubedrill_reconcile_backlog_seconds")).toBe(7);
  await clock.advance(7000);
  expect(await sampleOf(metrics, "kubedrill_reconcile_backlog_seconds")).toBe(0);
  expect(await sampleOf(metrics, "workqueue_adds_total")).toBe(1);
  expect(await sampleOf(metrics, "workqueue_work_duration_seconds_sum")).toBe(9);
});

test("a stopped mailbox is no longer read, and its count of adds stays", async () => {
  const { mailbox, clock, metrics, startMs } = mailboxWith(() => new Promise(() => {}));
  mailbox.add("a", startMs);
  await clock.advance(2000);
  expect(await sampleOf(metrics, "kubedrill_reconcile_backlog_seconds")).toBe(2);
  mailbox.stop();
  expect(await sampleOf(metrics, "kubedrill_reconcile_backlog_seconds")).toBe(0);
  expect(await sampleOf(metrics, "workqueue_adds_total")).toBe(1);
});
