// Arithmetic on ranges of numbers, for IPv4 addresses and ports.
import { isIPv4 } from "node:net";
import type { IPBlock } from "#kube/types";

/** Both ends are included. */
export type Range = readonly [first: number, last: number];

export const ipToNumber = (ip: string): number =>
  ip.split(".").reduce((total, part) => total * 256 + Number(part), 0);

export const numberToIp = (value: number): string =>
  [24, 16, 8, 0].map((shift) => (value >>> shift) & 255).join(".");

export const rangeOfIp = (ip: string): Range => [ipToNumber(ip), ipToNumber(ip)];

/** The addresses of a CIDR. One that is not IPv4 has none, as the cluster has no other addresses. */
export function rangesOfCidr(cidr: string): Range[] {
  const [, address = "", length] = /^(.*)\/(\d\d?)$/.exec(cidr) ?? [];
  if (!isIPv4(address) || Number(length) > 32) return [];
  const size = 2 ** (32 - Number(length));
  const first = ipToNumber(address) - (ipToNumber(address) % size);
  return [[first, first + size - 1]];
}

/** Sorts ranges, and joins those that overlap or touch. */
export function merged(ranges: readonly Range[]): Range[] {
  const result: [number, number][] = [];
  for (const [first, last] of ranges.toSorted((a, b) => a[0] - b[0])) {
    const previous = result.at(-1);
    if (previous && first <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
    else result.push([first, last]);
  }
  return result;
}

export const without = (ranges: readonly Range[], holes: readonly Range[]): readonly Range[] =>
  holes.reduce(
    (left, [from, to]) =>
      left.flatMap(([first, last]) => {
        const parts: Range[] = [
          [first, Math.min(last, from - 1)],
          [Math.max(first, to + 1), last],
        ];
        return parts.filter(([start, end]) => start <= end);
      }),
    ranges,
  );

export const overlap = (ranges: readonly Range[], others: readonly Range[]): boolean =>
  ranges.some(([first, last]) => others.some(([from, to]) => first <= to && from <= last));

export const rangesOfBlock = ({ cidr, except = [] }: IPBlock): readonly Range[] =>
  without(rangesOfCidr(cidr), except.flatMap(rangesOfCidr));
