// What a search found, as `tune.json` holds it and as the terminal and the page show it.
import { formatAmount, formatMoney } from "#base/amounts";
import { groupBy } from "#base/collections";
import type { Drill } from "#drill/file/drill";
import type { Setting, Tuning } from "#drill/file/tuning";
import type { CostType } from "#judge/cost-measures";
import type { Figure } from "#report/figures";
import { knowledgeOf, OFF_GRID, type Space, type TrialStatus } from "../search/knowledge.ts";
import type { SearchAttempt } from "../search/run-search.ts";
import { plannedRequests } from "../trial/certain-failure.ts";
import type { TrialOutcome } from "../trial/run-trial.ts";

export type TuneAttempt = SearchAttempt<TrialOutcome>;

/** One setting that was tried. */
export interface Row {
  /** In the order of `settings`. Null for a field that today's manifests leave unset. */
  readonly values: readonly unknown[];
  readonly status: TrialStatus;
  readonly seedsPassed: number;
  /** The seed of the run that did not pass, and the reason. */
  readonly seed?: number;
  readonly why?: string;
  /** On the first seed. For a run that was stopped, it is projected from how today's cost grew. */
  readonly cost?: number;
  /** The lowest over its seeds. For a run that was stopped, the most that it could have come to. */
  readonly goodShare?: number;
  /** Set if the first seed's run reached its end. */
  readonly figures?: readonly Figure[];
  /** The lowest and the highest cost over the seeds that it passed on. */
  readonly costRange?: readonly [number, number];
}

export interface TuneResult {
  readonly name: string;
  readonly driver: "simulated";
  readonly profiles: readonly string[];
  readonly minimize: CostType;
  readonly currency?: string;
  readonly seeds: readonly number[];
  readonly settings: readonly Pick<Setting, "name" | "values" | "safer">[];
  /** The share of good requests that the drill expects, or else its SLO's target. */
  readonly targetShare?: number;
  readonly today: Row;
  readonly winner?: Row;
  /** Every setting that was tried, cheapest first. */
  readonly tried: readonly Row[];
  readonly combinations: number;
  readonly runs: { readonly all: number; readonly stoppedEarly: number };
  readonly notTried: {
    readonly presumedFailing: number;
    readonly presumedCostlier: number;
    readonly open: number;
  };
  readonly cautions: readonly string[];
  readonly isInterrupted: boolean;
}

export const costText = (
  cost: number,
  { minimize, currency = "" }: Pick<TuneResult, "minimize" | "currency">,
): string => (minimize === "cost" ? formatMoney(cost, currency) : formatAmount(cost));

export const valuesAt = (point: number, { grid }: Space, { settings }: Tuning): unknown[] =>
  settings.map(({ values, today }, axis) =>
    point === OFF_GRID ? (today ?? null) : values[grid.indexOn(axis, point)],
  );

function rowOf(
  attempts: readonly TuneAttempt[],
  today: TrialOutcome,
  plannedCount: number,
): Omit<Row, "values"> {
  const seen = attempts.map(({ trial, status, outcome, stoppedAt }) => {
    const { cost, sent, bad } = outcome.checkpoints[stoppedAt ?? -1] ?? outcome;
    const whole = stoppedAt === undefined ? outcome.whole : undefined;
    const todaysCostThen = today.checkpoints[stoppedAt ?? outcome.checkpoints.length]?.cost ?? today.cost;
    const projected = sent > 0 && todaysCostThen > 0 ? (cost * today.cost) / todaysCostThen : undefined;
    const goodShare = sent > 0 ? 1 - bad / (whole ? sent : Math.max(sent, plannedCount)) : undefined;
    const why = stoppedAt === undefined ? outcome.why : undefined;
    return {
      seed: trial.seed,
      status,
      why,
      cost: whole ? cost : projected,
      goodShare,
      figures: whole?.costs,
    };
  });
  const runs = seen.slice(seen.findLastIndex(({ seed }) => seed === seen[0]?.seed));
  const { status = "unjudged", seed, why } = runs.at(-1) ?? {};
  const costs = runs.flatMap((run) => (run.status === "pass" ? (run.cost ?? []) : []));
  const shares = runs.flatMap(({ goodShare }) => goodShare ?? []);
  return {
    status,
    seedsPassed: costs.length,
    ...(status !== "pass" && { seed, why }),
    cost: runs[0]?.cost,
    goodShare: shares.length > 0 ? Math.min(...shares) : undefined,
    figures: runs[0]?.figures,
    costRange: costs.length > 0 ? [Math.min(...costs), Math.max(...costs)] : undefined,
  };
}

function targetShareOf({ expected, steps }: Drill): number | undefined {
  const expectations = expected.map(({ expectation }) => expectation);
  const slo = steps.flatMap((step) => (step.type === "load" ? (step.slo ?? []) : []))[0];
  if (slo) return expectations.find((each) => each.type === "goodRequests")?.atLeast ?? slo.target;
  const errorRate = expectations.find((each) => each.type === "errorRate")?.atMost;
  return errorRate === undefined ? undefined : 1 - errorRate;
}

function cautionsOn({ today, winner }: Pick<TuneResult, "today" | "winner">, { settings }: Tuning): string[] {
  const isTodayCheaper = today.status === "pass" && (today.cost ?? 0) < (winner?.cost ?? Infinity);
  const figureOf = (name: string): number =>
    winner?.figures?.find((figure) => figure.name === name)?.value ?? 0;
  const atEdge = settings.filter(
    ({ name, values, safer }, axis) =>
      safer !== "unknown" &&
      // A range of replicas cannot be widened below one.
      !(/replicas/i.test(name) && winner?.values[axis] === 1) &&
      values.length > 1 &&
      winner?.values[axis] === values.at(safer === "higher" ? 0 : -1),
  );
  return [
    ...(isTodayCheaper && winner
      ? [
          "Today's setting is outside the ranges. It costs less, and passed on the one seed that it was run on.",
        ]
      : []),
    ...(figureOf("core-hours used") > figureOf("core-hours requested")
      ? ["The winner uses more CPU than it requests, so it relies on nodes having CPU to spare."]
      : []),
    ...atEdge.map(
      ({ name }) => `The winner's ${name} is at the end of its range, so a wider range may save more.`,
    ),
  ];
}

export function resultOf(
  history: readonly [TuneAttempt, ...TuneAttempt[]],
  {
    drill,
    tuning,
    space,
    isInterrupted,
  }: { drill: Drill; tuning: Tuning; space: Space; isInterrupted: boolean },
): TuneResult {
  const { best, slopes, presumedFailing, presumedCostlier, open } = knowledgeOf(space, history);
  const needsSlo = drill.steps.some((step) => step.type === "load" && step.slo);
  const plannedCount = plannedRequests(drill, { needsSlo });
  const byPoint = groupBy(history, ({ trial }) => trial.point);
  const rowAt = (point: number): Row => ({
    values: valuesAt(point, space, tuning),
    ...rowOf(byPoint.get(point) ?? [], history[0].outcome, plannedCount),
  });
  const today = rowAt(space.today);
  const winner = best?.seedsPassed === space.seeds.length ? rowAt(best.point) : undefined;
  const distrusted = tuning.settings.filter(
    (_, axis) => !space.isExhaustive && slopes[axis] !== space.slopes[axis],
  );
  const untried = (points: readonly number[]): number => points.filter((point) => !byPoint.has(point)).length;
  return {
    name: drill.name,
    driver: "simulated",
    profiles: history[0].outcome.whole?.profiles ?? [],
    minimize: tuning.minimize,
    currency: drill.cluster.prices?.currency,
    seeds: space.seeds,
    settings: tuning.settings.map(({ name, values, safer }) => ({ name, values, safer })),
    targetShare: targetShareOf(drill),
    today,
    winner,
    tried: [...byPoint.keys()]
      .filter((point) => point !== OFF_GRID)
      .map(rowAt)
      .sort((a, b) => (a.cost ?? Number.MAX_VALUE) - (b.cost ?? Number.MAX_VALUE)),
    combinations: space.grid.size,
    runs: {
      all: history.length,
      stoppedEarly: history.filter(
        ({ status, outcome }) => status === "costlier" || (status !== "unjudged" && !outcome.whole),
      ).length,
    },
    notTried: {
      presumedFailing: untried(presumedFailing),
      presumedCostlier: untried(presumedCostlier),
      open: untried(open),
    },
    cautions: [
      ...cautionsOn({ today, winner }, tuning),
      ...distrusted.map(
        ({ name, safer }) =>
          `A ${safer} ${name} was not always safer and costlier, so nothing was presumed from it.`,
      ),
    ],
    isInterrupted,
  };
}
