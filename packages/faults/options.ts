// The named options of faults. Each is a flag on the command line, and a key in a drill's step and the typed API.
import type { NumberRange } from "./values.ts";

export type OptionDefinition = {
  /** As `--help` shows it, such as `--jitter <time>`. The option's name is the flag in camel case. */
  readonly flag: string;
  readonly help: string;
  /** The words for the option when a fault is narrated. `value` is formatted already. */
  readonly words: (value: string) => string;
  /**
   * Set if rules that differ in this option are separate faults, which can be in force on one target at once. A remedy
   * takes the option too, to end only some of them.
   */
  readonly identifies?: boolean;
} & (NumberRange | { readonly type: "target" | "text" | "switch" });

export const OPTIONS = {
  from: {
    type: "target",
    flag: "--from <target>",
    help: "only traffic from these pods, or from this node or zone",
    words: (target) => `from ${target}`,
    identifies: true,
  },
  resource: {
    type: "text",
    flag: "--resource <plural>",
    help: "only a service account's requests for this resource, such as leases",
    words: (plural) => `on ${plural}`,
    identifies: true,
  },
  watches: {
    type: "switch",
    flag: "--watches",
    help: "the events of a service account's watches, and not its requests",
    words: () => "in its watches",
    identifies: true,
  },
  status: {
    type: "integer",
    min: 400,
    max: 599,
    flag: "--status <code>",
    help: "409, 429, 500 or 503; a rejection has 500 by default",
    words: (code) => `with ${code}`,
    identifies: true,
  },
  retryAfter: {
    type: "duration",
    max: 600_000,
    flag: "--retry-after <time>",
    help: "the Retry-After header, which is 1s for 429 and otherwise absent",
    words: (time) => `and Retry-After ${time}`,
  },
  jitter: {
    type: "duration",
    max: 60_000,
    flag: "--jitter <time>",
    help: "vary each packet's delay by up to this much, either way",
    words: (time) => `with ${time} of jitter`,
  },
  oneWay: {
    type: "switch",
    flag: "--one-way",
    help: "leave alone the packets that the target sends",
    words: () => "one way",
  },
  notice: {
    type: "duration",
    max: 3_600_000,
    flag: "--notice <time>",
    help: "reclaim it as a spot node: drain it, and cut its power after this much real time",
    words: (time) => `with ${time} of notice`,
  },
} as const satisfies Record<string, OptionDefinition>;

export type OptionName = keyof typeof OPTIONS;

type ValueOf<Type> = Type extends "target" | "text" ? string : Type extends "switch" ? boolean : number;

export type FaultOptions = { readonly [Name in OptionName]?: ValueOf<(typeof OPTIONS)[Name]["type"]> };

export const OPTION_NAMES = Object.keys(OPTIONS) as readonly OptionName[];

export const optionOf = (name: OptionName): OptionDefinition => OPTIONS[name];

export const isNumberOption = (option: OptionDefinition): option is OptionDefinition & NumberRange =>
  "max" in option;

/** Picks the options that are set from an object that has other keys too, such as a step or a command's flags. */
export const optionsIn = (source: FaultOptions): FaultOptions =>
  Object.fromEntries(
    OPTION_NAMES.flatMap((name) =>
      source[name] === undefined || source[name] === false ? [] : [[name, source[name]]],
    ),
  );
