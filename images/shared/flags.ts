import { UserError } from "#base/errors";
import { parseGoDuration } from "#kube/go-duration";

const FLAG = /^--?([^=]+)(?:=(.*))?$/s;

function unknownArgument(word: string, flagNames: readonly string[]): UserError {
  const known = flagNames.length > 0 ? `only --${flagNames.join(", --")}` : "no arguments";
  return new UserError(`kubedrill's built-in does not implement ${JSON.stringify(word)}: it takes ${known}`);
}

/** Parses flags as Go programs do: one dash or two, with the value after `=` or in the next argument. */
export class Flags<Name extends string> {
  private readonly values: Record<Name, string | boolean>;

  /** A flag whose default is a boolean takes no value. */
  constructor(
    args: readonly string[],
    defaults: Readonly<Record<Name, string | boolean>>,
    shortNames: Readonly<Record<string, NoInfer<Name>>> = {},
  ) {
    this.values = { ...defaults };
    const names = Object.keys(defaults) as Name[];
    const words = [...args];
    for (let word = words.shift(); word !== undefined; word = words.shift()) {
      const [, written = "", attached] = FLAG.exec(word) ?? [];
      const name = names.find((known) => known === written || known === shortNames[written]);
      if (name === undefined) throw unknownArgument(word, names);
      const isSwitch = typeof defaults[name] === "boolean";
      let value: string | boolean | undefined = attached;
      value ??= isSwitch ? true : words.shift();
      if (value === undefined) throw new UserError(`${word} needs a value`);
      this.values[name] = value;
    }
  }

  text(name: Name): string {
    return String(this.values[name]);
  }

  isOn(name: Name): boolean {
    return this.read(name, "true or false", (text) =>
      /^(true|false)$/.test(text) ? text === "true" : undefined,
    );
  }

  integer(name: Name, min: number, max: number): number {
    return this.read(name, `a whole number from ${min} to ${max}`, (text) =>
      /^-?\d+$/.test(text) && Number(text) >= min && Number(text) <= max ? Number(text) : undefined,
    );
  }

  port(name: Name): number {
    return this.integer(name, 1, 65_535);
  }

  durationMs(name: Name): number {
    return this.read(name, "a duration such as 10s", parseGoDuration);
  }

  read<T>(name: Name, expected: string, parse: (text: string) => T | undefined): T {
    const value = parse(this.text(name));
    if (value !== undefined) return value;
    throw new UserError(`--${name} must be ${expected}, not ${JSON.stringify(this.text(name))}`);
  }
}

export function requireNoArguments([first]: readonly string[]): void {
  if (first !== undefined) throw unknownArgument(first, []);
}
