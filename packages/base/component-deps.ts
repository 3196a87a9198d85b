import type { Logger } from "pino";
import type { Registry } from "prom-client";
import type { Clock } from "./clock.ts";
import type { Random } from "./random.ts";

/** The dependencies of every part of a component, so that none reads the machine's time or randomness itself. */
export interface ComponentDeps {
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Logger;
  readonly metrics: Registry;
}
