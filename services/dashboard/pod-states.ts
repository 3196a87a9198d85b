// The states in which the page can show a pod. Several are known only to kubedrill, and not yet to Kubernetes.
import { sum } from "#base/collections";
import type { Tone } from "#charts/model";

interface StateDefinition {
  readonly tone: Tone;
  /** Follows a number, as in "2 not ready". */
  readonly words: string;
  /** Whether a pod in this state is ready, and able to answer. */
  readonly serves?: boolean;
}

/** The worst first. */
export const POD_STATES = {
  hung: { tone: "bad", words: "hung" },
  lost: { tone: "bad", words: "on a lost node" },
  cutOff: { tone: "bad", words: "cut off" },
  failing: { tone: "bad", words: "failing" },
  unschedulable: { tone: "bad", words: "unschedulable" },
  failed: { tone: "bad", words: "failed" },
  unready: { tone: "warn", words: "not ready" },
  impaired: { tone: "warn", words: "with a fault", serves: true },
  restarted: { tone: "warn", words: "just restarted", serves: true },
  unscheduled: { tone: "busy", words: "not scheduled yet" },
  starting: { tone: "busy", words: "starting" },
  terminating: { tone: "leaving", words: "terminating" },
  ready: { tone: "good", words: "ready", serves: true },
  completed: { tone: "idle", words: "completed" },
} as const satisfies Record<string, StateDefinition>;

export type PodState = keyof typeof POD_STATES;
export type Counts = Partial<Record<PodState, number>>;

export const WORST_FIRST = Object.keys(POD_STATES) as readonly PodState[];

export const canServe = (state: PodState): boolean => "serves" in POD_STATES[state];
export const hasEnded = (state: PodState): boolean => state === "failed" || state === "completed";

export const statesIn = (counts: Counts): PodState[] => WORST_FIRST.filter((state) => counts[state]);

export function countsOf(states: Iterable<PodState>): Counts {
  const counts: Counts = {};
  for (const state of states) counts[state] = (counts[state] ?? 0) + 1;
  return counts;
}

export const totalIn = (counts: Counts, includes: (state: PodState) => boolean = () => true): number =>
  sum(WORST_FIRST.filter(includes), (state) => counts[state]);

/** Such as "1 hung, 2 ready". It is empty if there are no pods in those states. */
export const countWords = (counts: Counts, states = statesIn(counts)): string =>
  states.map((state) => `${counts[state]} ${POD_STATES[state].words}`).join(", ");
