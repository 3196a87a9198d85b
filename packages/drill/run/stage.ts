import type { Clock } from "#base/clock";
import type { Throwaway } from "#launcher/throwaway";
import type { Redactor } from "#record/redaction/redactor";
import type { Names } from "../file/names.ts";
import type { Timeline } from "#record/record";

/** What steps act on. */
export interface Stage extends Pick<Throwaway, "api" | "control"> {
  readonly names: Names;
  readonly redactor: Redactor;
  readonly timeline: Timeline;
  readonly clock: Clock;
  /** Aborts when the run is interrupted. */
  readonly signal: AbortSignal;
}
