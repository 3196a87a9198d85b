// A container earns CPU time each period, spends it as it runs, and is stopped while it has none.

export const PERIOD_MS = 100;

/**
 * The kernel reports user and system time in steps of 10 ms each. A container may save this much
 * beyond a period's allowance, or one step would throttle an idle container that has a small limit.
 */
const RESOLUTION_MS = 20;
/** Time used while the runtime itself was held up is forgiven beyond this. */
const MAX_DEBT_MS = 500;
const MIN_CHECK_INTERVAL_MS = 4;
/** How long after a burst a container is still checked within each period. */
const WATCHED_PERIODS = 50;

export interface CpuBudget {
  /** Below zero after an overrun, which later periods pay back. */
  readonly balanceMs: number;
  readonly spentThisPeriodMs: number;
  /** How many cores it has lately kept busy at once; at least 1. */
  readonly cores: number;
  readonly watchedPeriods: number;
}

const perPeriodMs = (millis: number): number => (millis * PERIOD_MS) / 1000;

export const initialBudget = (allowedMillis: number): CpuBudget => ({
  balanceMs: perPeriodMs(allowedMillis) + RESOLUTION_MS,
  spentThisPeriodMs: 0,
  cores: 1,
  watchedPeriods: WATCHED_PERIODS / 10,
});

export const isSpent = ({ balanceMs }: CpuBudget): boolean => balanceMs <= 0;

export function spend(budget: CpuBudget, usedMs: number, elapsedMs: number): CpuBudget {
  return {
    ...budget,
    balanceMs: budget.balanceMs - usedMs,
    spentThisPeriodMs: budget.spentThisPeriodMs + usedMs,
    cores: Math.max(budget.cores, usedMs / Math.max(elapsedMs, RESOLUTION_MS)),
  };
}

/** What it would use if nothing held it back. There is no telling for one that was stopped. */
export const demandMillis = (budget: CpuBudget, periods: number): number =>
  isSpent(budget) ? Infinity : (budget.spentThisPeriodMs * 1000) / (periods * PERIOD_MS);

export function refill(budget: CpuBudget, allowedMillis: number, periods: number): CpuBudget {
  const allowanceMs = perPeriodMs(allowedMillis);
  const earnedMs = Math.max(budget.balanceMs + allowanceMs * periods, -MAX_DEBT_MS);
  const wasBusy = isSpent(budget) || budget.spentThisPeriodMs >= RESOLUTION_MS * periods;
  return {
    balanceMs: Math.min(earnedMs, allowanceMs + RESOLUTION_MS),
    spentThisPeriodMs: 0,
    cores: Math.max(1, budget.cores * 0.9),
    watchedPeriods: wasBusy ? WATCHED_PERIODS : Math.max(0, budget.watchedPeriods - periods),
  };
}

/** When it could first have run out. Infinity if the end of the period is soon enough. */
export const nextCpuCheckMs = (budget: CpuBudget): number =>
  isSpent(budget) || budget.watchedPeriods === 0
    ? Infinity
    : Math.max(MIN_CHECK_INTERVAL_MS, budget.balanceMs / budget.cores);
