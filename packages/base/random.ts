/** A source of randomness. Components are given one, so that a simulated run repeats from its seed. */
export class Random {
  /** `fraction` gives a number from 0 up to, but not including, 1. */
  constructor(readonly fraction: () => number) {}

  /** A whole number from 0 up to, but not including, the bound. */
  below(bound: number): number {
    return Math.floor(this.fraction() * bound);
  }

  /** Hexadecimal digits for an identifier. Credentials come from `newToken` instead. */
  hex(digits: number): string {
    return Array.from({ length: digits }, () => this.below(16).toString(16)).join("");
  }

  /** A version 4 UUID. */
  uuid(): string {
    const variant = (8 + this.below(4)).toString(16);
    return `${this.hex(8)}-${this.hex(4)}-4${this.hex(3)}-${variant}${this.hex(3)}-${this.hex(12)}`;
  }
}

/** A repeatable source: a counter run through MurmurHash3's final mix, which is the same on every machine. */
export function seededRandom(seed: number): Random {
  let counter = seed | 0;
  return new Random(() => {
    counter = (counter + 0x9e3779b9) | 0;
    let bits = Math.imul(counter ^ (counter >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  });
}
