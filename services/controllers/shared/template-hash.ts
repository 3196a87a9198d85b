import type { PodTemplateSpec } from "#kube/types";
import { compareText } from "./ordering.ts";

/** No vowels, so that a name spells no word. */
const ALPHABET = "bcdfghjklmnpqrstvwxz2456789";
const FNV_OFFSET = 0x811c9dc5;
const FNV_PRIME = 0x01000193;

const withSortedKeys = (_key: string, value: unknown): unknown =>
  value && typeof value === "object" && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => compareText(a, b)))
    : value;

/** Has the form of Kubernetes' hash but not its value, which depends on Go's memory layout. */
export function templateHash(template: PodTemplateSpec, collisionCount = 0): string {
  let hash = FNV_OFFSET;
  for (const byte of Buffer.from(JSON.stringify([template, collisionCount], withSortedKeys))) {
    hash = Math.imul(hash ^ byte, FNV_PRIME);
  }
  return [...Buffer.from(String(hash >>> 0))].map((digit) => ALPHABET[digit % ALPHABET.length]).join("");
}
