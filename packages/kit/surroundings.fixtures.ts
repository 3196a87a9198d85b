import { pino } from "pino";
import { Registry } from "prom-client";
import { FakeClock } from "./fake-clock.ts";

/** A fake clock, a silent log and an empty registry. */
export const testSurroundings = (clock = new FakeClock()) => ({
  clock,
  log: pino({ level: "silent" }),
  metrics: new Registry(),
});
