// Every fault that `inject` can do to a running container.
import { UserError } from "#base/errors";
import { listInWords } from "#base/words";
import { parseGoDuration } from "#kube/go-duration";
import { toUnits } from "#kube/quantity";
import type { Injection } from "#protocol/messages/faults";

export type InjectionType = Injection["type"];

/** A visible result of an injected fault. A drill waits for these, and a report uses them to explain failed requests. */
export type Symptom = "exit" | "oom-kill" | "failed-readiness" | "failed-liveness" | "usage" | "timeouts";

interface InjectionDefinition {
  /** False if only the stand-in can carry it out. */
  readonly worksOnAnyProcess: boolean;
  readonly symptoms: readonly Symptom[];
  readonly amount?: {
    /** The meaning of the amount, for `--help`. */
    readonly meaning: string;
    readonly default: string;
    /** A description of a valid amount, for the error message. */
    readonly expected: string;
    /** Returns undefined for an amount that is not valid. */
    readonly parse: (text: string) => Injection | undefined;
  };
}

function parseLatency(text: string): Injection | undefined {
  const latencyMs = parseGoDuration(text) ?? 0;
  return latencyMs > 0 && latencyMs <= 3_600_000 ? { type: "slow", latencyMs } : undefined;
}

function parseLeakRate(text: string): Injection | undefined {
  const bytesPerSecond = /^\d{1,12}(\.\d+)?([KMG]i|[kMG])?$/.test(text) ? toUnits(text) : 0;
  return bytesPerSecond > 0 && bytesPerSecond <= 2 ** 30 ? { type: "leak", bytesPerSecond } : undefined;
}

export const INJECTIONS = {
  hang: { worksOnAnyProcess: true, symptoms: ["failed-readiness", "failed-liveness", "timeouts"] },
  crash: { worksOnAnyProcess: true, symptoms: ["exit"] },
  unready: { worksOnAnyProcess: false, symptoms: ["failed-readiness"] },
  slow: {
    worksOnAnyProcess: false,
    symptoms: ["timeouts"],
    amount: {
      meaning: "the latency",
      default: "1s",
      expected: "a duration of up to 1h, such as 500ms",
      parse: parseLatency,
    },
  },
  leak: {
    worksOnAnyProcess: false,
    symptoms: ["usage", "oom-kill"],
    amount: {
      meaning: "the size a second",
      default: "10Mi",
      expected: "a size a second of up to 1Gi, such as 10Mi",
      parse: parseLeakRate,
    },
  },
  burn: { worksOnAnyProcess: false, symptoms: ["usage", "timeouts"] },
  // The remedy for all of the above.
  clear: { worksOnAnyProcess: true, symptoms: [] },
} as const satisfies Record<InjectionType, InjectionDefinition>;

export const INJECTION_TYPES = Object.keys(INJECTIONS) as readonly InjectionType[];

export const injectionOf = (type: InjectionType): InjectionDefinition => INJECTIONS[type];

export type AnyProcessInjection = {
  [Type in InjectionType]: (typeof INJECTIONS)[Type]["worksOnAnyProcess"] extends true ? Type : never;
}[InjectionType];

export const ANY_PROCESS_INJECTIONS = INJECTION_TYPES.filter(
  (type): type is AnyProcessInjection => injectionOf(type).worksOnAnyProcess,
);

/** The phrase "hang and crash work on any process", for help and error messages. */
export const ANY_PROCESS_HELP = `${listInWords(
  ANY_PROCESS_INJECTIONS.filter((type) => type !== "clear"),
  "and",
)} work on any process`;

/** The injections that have at least one of these symptoms. */
export const injectionsCausing = (...symptoms: Symptom[]): InjectionType[] =>
  INJECTION_TYPES.filter((type) => injectionOf(type).symptoms.some((each) => symptoms.includes(each)));

/** Checks the amount that a user wrote, and builds the message for the container runtime. */
export function parseInjection(type: InjectionType, text?: string): Injection {
  const { amount } = injectionOf(type);
  if (!amount) {
    if (text !== undefined) throw new UserError(`${type} takes no amount`);
    return { type } as Injection;
  }
  const injection = amount.parse(text ?? amount.default);
  if (!injection) throw new UserError(`${type} takes ${amount.expected}, not ${JSON.stringify(text)}`);
  return injection;
}
