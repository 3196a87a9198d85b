import { clusterMs } from "#judge/fast-forward";
import type { RunRecord } from "#record/record";
import { burstsOf, type Burst } from "./bursts.ts";
import { costFiguresOf } from "./cost.ts";
import { figuresOf, type Figure } from "./figures.ts";
import { figuresByPhase, type FiguresByPhase } from "./phase-figures.ts";
import { realImagesOf, type RealImage } from "./real-images.ts";
import { livenessRestartsOf } from "./restarts.ts";
import { provenSizingsOf, type Sizing } from "./sizing.ts";
import { standInsOf, type StandIn } from "./stand-ins.ts";

/** A record and the analyses of it, computed once for all the formats that show them. */
export interface Report extends FiguresByPhase {
  readonly record: RunRecord;
  /** The run's length in cluster time. */
  readonly clusterMs: number;
  /** The figures of the whole run. */
  readonly figures: readonly Figure[];
  /** The figures of cost and SLO. */
  readonly costs: readonly Figure[];
  /** The restarts that liveness probes caused, in words. */
  readonly livenessRestarts: readonly string[];
  readonly bursts: readonly Burst[];
  readonly realImages: readonly RealImage[];
  readonly standIns: readonly StandIn[];
  readonly sizings: readonly Sizing[];
}

export const reportOf = (record: RunRecord): Report => ({
  record,
  clusterMs: Math.round(clusterMs(record.timeline, record)),
  figures: figuresOf(record),
  ...figuresByPhase(record),
  costs: costFiguresOf(record),
  livenessRestarts: livenessRestartsOf(record),
  bursts: burstsOf(record),
  realImages: realImagesOf(record.timeline),
  standIns: standInsOf(record.timeline),
  sizings: provenSizingsOf(record),
});

/** A report without its timeline, which is nearly all of its size. */
export type RunResult = Omit<RunRecord, "timeline"> &
  Omit<Report, "record"> & {
    /** Why it has its verdict, where its checks do not decide that. */
    readonly reason?: string;
  };

export function runResultOf({ record: { timeline, ...record }, ...analyses }: Report): RunResult {
  return { ...record, ...analyses };
}
