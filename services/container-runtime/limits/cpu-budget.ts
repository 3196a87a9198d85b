// CPU limits, as the kernel's CFS quota applies them: a container gets CPU time each period, spends it as it runs, and
// is suspended while it has none. For the period, see pkg/kubelet/cm/helpers_linux.go.

export const PERIOD_MS = 100;

/**
 * The error in a reading, since the kernel reports user and system time in steps of 10 ms each. A container may
 * save this much beyond a period's allowance, or one step would throttle an idle container that has a small limit.
 */
const RESOLUTION_MS = 20;
/** The largest overrun that must be paid back. A larger one means that the runtime itself was delayed. */
const MAX_DEBT_MS = 500;
const MIN_CHECK_INTERVAL_MS = 4;
/** For how many periods after a burst a container is still checked in mid-period. */
const WATCHED_PERIODS = 50;

export interface CpuBudget {
  /** The CPU time left. It is negative after an overrun, which later periods pay back. */
  readonly balanceMs: number;
  readonly spentThisPeriodMs: number;
  /** How many cores the container has recently kept busy at once, and at least 1. */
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
  if (usedMs === 0) return budget;
  return {
    ...budget,
    balanceMs: budget.balanceMs - usedMs,
    spentThisPeriodMs: budget.spentThisPeriodMs + usedMs,
    cores: Math.max(budget.cores, usedMs / Math.max(elapsedMs, RESOLUTION_MS)),
  };
}

/** The CPU that the container would use with no limit. Infinity if it was suspended, since its demand is then unknown. */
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

/** Time until the budget could first run out. Infinity if a check at the end of the period is soon enough. */
export const nextCpuCheckMs = (budget: CpuBudget): number =>
  isSpent(budget) || budget.watchedPeriods === 0
    ? Infinity
    : Math.max(MIN_CHECK_INTERVAL_MS, budget.balanceMs / budget.cores);
