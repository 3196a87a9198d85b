import type { Clock } from "./clock.ts";

/** A long computation that can pause. After each step it yields the cost of that step, in items handled. */
export type Steps<T> = Generator<number, T, undefined>;

/** A few milliseconds of work, where an item is like a line of text to parse or print. */
const MAX_COST_PER_TURN = 2000;

/** Runs all the steps without a pause. */
export function runToEnd<T>(steps: Steps<T>): T {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

/**
 * Spreads long computations over turns of the event loop, so that input and output are handled in between. All
 * its computations share one budget per turn. The budget counts items, not time, so that a simulated run repeats.
 */
export class TimeSlicer {
  private costThisTurn = 0;
  private nextTurn: Promise<void> | undefined;

  constructor(
    private readonly clock: Pick<Clock, "nextTurn">,
    private readonly maxCostPerTurn = MAX_COST_PER_TURN,
  ) {}

  /** Runs the steps. Work that fits in what is left of this turn's budget is done at once. */
  async run<T>(steps: Steps<T>): Promise<T> {
    for (;;) {
      while (this.costThisTurn >= this.maxCostPerTurn) await this.nextTurn;
      const step = steps.next();
      if (step.done) return step.value;
      this.charge(step.value);
    }
  }

  private charge(cost: number): void {
    this.costThisTurn += cost;
    this.nextTurn ??= new Promise((resolve) => {
      this.clock.nextTurn(() => {
        this.costThisTurn = 0;
        this.nextTurn = undefined;
        resolve();
      });
    });
  }
}
