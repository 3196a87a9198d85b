import type { Capability } from "#driver/capabilities";
import type { Redactor } from "#record/redaction/redactor";
import type { Timeline } from "#record/record";
import type { Random } from "#base/random";
import type { ClusterAccess } from "#driver/cluster-driver";
import type { Names } from "../objects/names.ts";

/** What steps act on. */
export interface RunContext extends ClusterAccess {
  readonly capabilities: ReadonlySet<Capability>;
  readonly names: Names;
  readonly redactor: Redactor;
  readonly timeline: Timeline;
  readonly random: Random;
  /** Aborts when the run is interrupted. */
  readonly signal: AbortSignal;
}
