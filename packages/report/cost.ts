// A run's cost and SLO, as figures.
import { COST_NAMES, costValueOf, type CostType } from "#judge/cost-measures";
import { sloResultOf } from "#judge/slo-measures";
import type { RunRecord } from "#record/record";
import { namerOf } from "./containers.ts";
import { ABSENT, figureText, type Figure } from "./figures.ts";
import { neverBegan } from "./wording.ts";

export const COST_TITLE = "Cost and SLO";

const COST_TYPES = Object.keys(COST_NAMES) as CostType[];

function costFigure(record: RunRecord, type: CostType, subject?: string): Figure | undefined {
  const { timeline } = record;
  const value = costValueOf(type, { timeline, window: record, subject });
  if (value === undefined) return undefined;
  const figure = { name: COST_NAMES[type], value };
  return type === "cost"
    ? { ...figure, unit: "money", currency: timeline.prices?.currency }
    : { ...figure, unit: "hours" };
}

/** The figures of the whole cluster. A figure that was not measured is left out. */
export function costFiguresOf(record: RunRecord): Figure[] {
  if (neverBegan(record)) return [];
  const slo = sloResultOf({ timeline: record.timeline, window: record });
  const ofSlo: Figure[] = slo
    ? [
        { name: "good requests", value: slo.goodShare, unit: "goodShare" },
        { name: "minutes outside the SLO", value: slo.minutesOutside, unit: "count" },
      ]
    : [];
  return [...COST_TYPES.flatMap((type) => costFigure(record, type) ?? []), ...ofSlo];
}

/** A row for each workload that had a pod, after a heading row. The cost of nodes is not shared out among them. */
export function costRowsOf(record: RunRecord): string[][] {
  const { prices, pods } = record.timeline;
  const arePodsPriced = (prices?.coreHour ?? prices?.gibHour) !== undefined;
  const types = COST_TYPES.filter((type) => type !== "nodeHours" && (type !== "cost" || arePodsPriced));
  const nameOf = namerOf(record.timeline);
  const rows = [...new Set(pods.map(({ id, workload }) => workload ?? id))].map((subject) => [
    nameOf(subject),
    ...types.map((type) => {
      const figure = costFigure(record, type, subject);
      return figure ? figureText(figure) : ABSENT;
    }),
  ]);
  return [["workload", ...types.map((type) => COST_NAMES[type])], ...rows];
}
