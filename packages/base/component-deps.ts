import type { Logger } from "pino";
import type { Registry } from "prom-client";
import type { Clock } from "./clock.ts";
import type { Random } from "./random.ts";

/** What every part of a component is given, so that none reads the machine's time or randomness itself. */
export interface ComponentDeps {
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Logger;
  readonly metrics: Registry;
}
