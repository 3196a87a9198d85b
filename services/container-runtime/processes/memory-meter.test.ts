import { expect, test } from "vitest";
import { MemoryMeter } from "./memory-meter.ts";

const MIB = 2 ** 20;

/** A meter over processes that each have these figures. The kernel's proportional ones divide them evenly. */
function setUp() {
  const host = { reads: 0, segment: { id: "1", isFixed: true } };
  const meter = new MemoryMeter({
    proportionalMemory() {
      host.reads++;
      return {
        memoryBytes: host.each.memoryBytes / host.count,
        sharedBytes: host.each.sharedBytes / host.count,
      };
    },
    sharedSegments: () =>
      host.segment ? [{ ...host.segment, bytes: host.each.sharedBytes / host.count }] : [],
  });
  const sample = (count, { memory = 1, shared = 0, faults = 0 }) => {
    Object.assign(host, { count, each: { memoryBytes: memory * MIB, sharedBytes: shared * MIB, faults } });
    meter.update(new Map(Array.from({ length: count }, (_, pid) => [pid, host.each])));
  };
  return {
    host,
    meter,
    sample,
    measure: (nowMs = 0) => Math.round(meter.measure("to-enforce", nowMs) / MIB),
  };
}

test("a segment that 300 processes share counts once, and their samples do not bring the bound back up", () => {
  const { meter, sample, measure } = setUp();
  sample(300, { memory: 10, shared: 128 });
  expect(meter.boundBytes).toBe(300 * 138 * MIB);
  expect(measure()).toBe(138);
  sample(300, { memory: 10, shared: 128 });
  expect(Math.round(meter.boundBytes / MIB)).toBe(138);
});

test("pages that are copied on a write raise the bound, though no process grows", () => {
  const { meter, sample, measure } = setUp();
  sample(4, { memory: 100 });
  measure();
  sample(4, { memory: 100, faults: 2560 });
  expect(meter.boundBytes).toBe(140 * MIB);
});

test("many processes are not measured again at once", () => {
  const { host, sample, measure } = setUp();
  sample(300, {});
  measure(0);
  measure(100);
  expect(host.reads).toBe(300);
  measure(600);
  expect(host.reads).toBe(600);
});

test("a fixed segment keeps the pages of processes that have ended, until it is unmapped", () => {
  const { host, sample, measure } = setUp();
  sample(3, { shared: 100 });
  measure();
  sample(1, { shared: 0 });
  expect(measure()).toBe(101);
  host.segment = undefined;
  expect(measure()).toBe(1);
});

test("a memfd can shrink, and a mapped file is not a segment", () => {
  const { host, sample, measure } = setUp();
  host.segment.isFixed = false;
  sample(1, { shared: 100 });
  expect(measure()).toBe(101);
  sample(1, { shared: 20 });
  expect(measure()).toBe(21);
  host.segment = undefined;
  expect(measure()).toBe(1);
});

test("growth between a sample and the measurement is known until the next sample shows it", () => {
  const { host, meter, sample, measure } = setUp();
  sample(2, { memory: 5 });
  host.each = { ...host.each, memoryBytes: 30 * MIB };
  expect([measure(), meter.unsampledBytes / MIB]).toEqual([30, 20]);
  sample(2, { memory: 30 });
  expect(meter.unsampledBytes).toBe(0);
});
