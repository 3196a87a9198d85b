import { Registry } from "prom-client";
import { expect, test } from "vitest";
import { FakeClock } from "#base/fake-clock";
import { RunState } from "#base/run-state";
import { realMs } from "#base/time";
import { samplesNamed } from "#telemetry/exposition";
import { ContainerProbes } from "./container-probes.ts";

/** Probes each second for 6.5 s. The agent is held up between two times, and each probe takes `tookMs`. */
async function play({ heldMs: [fromMs, toMs] = [0, 0], tookMs = [] }) {
  const clock = new FakeClock();
  const agent = new RunState();
  const metrics = new Registry();
  const startMs = clock.now().epochMs;
  const sentAtMs = [];
  const prober = {
    async probe() {
      sentAtMs.push(clock.now().epochMs - startMs);
      await clock.sleep(realMs(tookMs[sentAtMs.length - 1] ?? 0));
      return { result: "success" };
    },
  };
  new ContainerProbes(
    { container: { livenessProbe: { periodSeconds: 1 } } },
    startMs,
    { started: true, ready: true },
    { onOutcome() {}, onHealth() {} },
    { clock: clock.controlledBy(agent), prober, metrics },
  );
  clock.after(realMs(fromMs), () => agent.pause());
  clock.after(realMs(toMs), () => agent.resume());
  await clock.advance(6500);
  const page = await metrics.metrics();
  const samples = (part) => samplesNamed(page, `kubedrill_probe_lateness_seconds_${part}`);
  const ticks = samples("count")[0].value;
  return {
    sentAtMs,
    ticks,
    lateMs: Math.round(samples("sum")[0].value * 1000),
    worstBucket: samples("bucket").find(({ value }) => value === ticks).labels.le,
  };
}

test.each([
  ["on time", {}, [1000, 2000, 3000, 4000, 5000, 6000], 0, "0.001"],
  ["that is late keeps its tick", { heldMs: [1900, 2035] }, [1000, 2035, 3000, 4000, 5000, 6000], 35, "0.04"],
  [
    "that is very late is sent once, and every tick that it missed is counted",
    { heldMs: [1900, 4300] },
    [1000, 4300, 5000, 6000],
    2300 + 1300 + 300,
    "2.5",
  ],
  [
    "that outlasts its period is followed at once, and then on the old ticks",
    { tookMs: [1400] },
    [1000, 2400, 3000, 4000, 5000, 6000],
    400,
    "0.5",
  ],
])("a probe %s", async (_name, scenario, sentAtMs, lateMs, worstBucket) => {
  expect(await play(scenario)).toEqual({ sentAtMs, ticks: 6, lateMs, worstBucket });
});
