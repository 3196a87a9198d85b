import type { Clock, Timer } from "#base/clock";
import { sum } from "#base/collections";
import { realSeconds } from "#base/time";
import { MAX_SHARED_RATE } from "#load/limits";

const MAX_GENERATORS = 8;
/** How long a generator without runs is kept, with its code compiled, for the next. */
const IDLE_TIMEOUT = realSeconds(30);

export interface Generator {
  /** False once its process has died or failed to start. */
  readonly isUsable: boolean;
  close(): Promise<void>;
}

/** One run's place in a generator. */
export interface Placement<G> {
  readonly generator: G;
  /** The highest rate that the run will reach. */
  peakRate: number;
  release(): void;
}

interface Member<G> {
  readonly generator: G;
  readonly placements: Set<Placement<G>>;
  idleTimer?: Timer;
}

const rateOf = ({ placements }: Member<unknown>): number => sum(placements, ({ peakRate }) => peakRate);

/** Places runs of load in generators. Small runs share one, and a large run gets its own, so that it delays no other. */
export class GeneratorPool<G extends Generator> {
  /** All that have yet to exit. */
  readonly generators = new Set<G>();
  private readonly members = new Set<Member<G>>();

  constructor(
    private readonly startGenerator: () => G,
    private readonly clock: Clock,
  ) {}

  place(peakRate: number): Placement<G> {
    const member = this.memberFor(peakRate);
    const placement = {
      generator: member.generator,
      peakRate,
      release: () => {
        member.placements.delete(placement);
        if (member.placements.size > 0) return;
        if (member.generator.isUsable)
          member.idleTimer = this.clock.after(IDLE_TIMEOUT, () => this.retire(member));
        else this.retire(member);
      },
    };
    member.idleTimer?.cancel();
    member.placements.add(placement);
    return placement;
  }

  private memberFor(peakRate: number): Member<G> {
    const usable = [...this.members].filter(({ generator }) => generator.isUsable);
    const withRoom = usable.find(
      (member) => member.placements.size === 0 || rateOf(member) + peakRate <= MAX_SHARED_RATE,
    );
    const [leastBusy] = usable.length < MAX_GENERATORS ? [] : usable.sort((a, b) => rateOf(a) - rateOf(b));
    return withRoom ?? leastBusy ?? this.add();
  }

  private add(): Member<G> {
    const member = { generator: this.startGenerator(), placements: new Set<Placement<G>>() };
    this.members.add(member);
    this.generators.add(member.generator);
    return member;
  }

  private retire(member: Member<G>): void {
    this.members.delete(member);
    void member.generator.close().then(() => this.generators.delete(member.generator));
  }
}
