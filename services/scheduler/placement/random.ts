/** Picks a whole number from 0 up to, but not including, the bound. */
export type Random = (bound: number) => number;

/** A counter run through MurmurHash3's final mix: small, and the same everywhere for one seed. */
export function seededRandom(seed: number): Random {
  let counter = seed | 0;
  return (bound) => {
    counter = (counter + 0x9e3779b9) | 0;
    let bits = Math.imul(counter ^ (counter >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return Math.floor((((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32) * bound);
  };
}
