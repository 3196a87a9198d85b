// Upstream: staging/src/k8s.io/apiserver/pkg/cel/library/semverlib.go. The order is that of semver.org, 2.0.0.
import { BOOL, comparisons, func, INT, method, OpaqueType, STRING, succeeds } from "../overloads.ts";

interface Semver {
  readonly numbers: readonly bigint[];
  readonly preRelease: readonly string[];
}

const NUMBER = /^(0|[1-9]\d{0,18})$/;
const SYNTAX = /^([\d.]+)(?:-([\da-z.-]+))?(?:\+[\da-z-]+(?:\.[\da-z-]+)*)?$/i;

const isNumeric = (identifier: string): boolean => /^\d+$/.test(identifier);

/** `normalize` allows a leading `v`, leading zeros, and a missing minor or patch version. */
function parseSemver(text: string, normalize = false): Semver {
  const [whole, core = "", suffix] = SYNTAX.exec(normalize ? text.replace(/^v/, "") : text) ?? [];
  const numbers = core.split(".").map((part) => (normalize ? part.replace(/^0+(?=\d)/, "") : part));
  while (normalize && whole === core && numbers.length < 3) numbers.push("0");
  const preRelease = suffix?.split(".") ?? [];
  const isValid =
    numbers.length === 3 &&
    [...numbers, ...preRelease.filter(isNumeric)].every((part) => NUMBER.test(part)) &&
    !preRelease.includes("");
  if (!isValid) throw new Error(`${JSON.stringify(text)} is not a semantic version`);
  return { numbers: numbers.map(BigInt), preRelease };
}

function compareIdentifiers(a: string, b: string | undefined): number {
  if (b === undefined) return 1;
  if (isNumeric(a) && isNumeric(b)) return Number(BigInt(a) - BigInt(b));
  return Number(isNumeric(b)) - Number(isNumeric(a)) || Number(a > b) - Number(a < b);
}

function compare(a: Semver, b: Semver): number {
  const differences = [
    ...a.numbers.map((number, index) => Number(number - (b.numbers[index] ?? 0n))),
    Number(a.preRelease.length === 0) - Number(b.preRelease.length === 0),
    ...a.preRelease.map((identifier, index) => compareIdentifiers(identifier, b.preRelease[index])),
    a.preRelease.length - b.preRelease.length,
  ];
  return differences.find(Boolean) ?? 0;
}

const SEMVER = new OpaqueType<Semver>("kubernetes.Semver", { equals: (a, b) => compare(a, b) === 0 });

export const SEMVER_FUNCTIONS = [
  func("semver", [STRING], SEMVER, (text) => parseSemver(text)),
  func("semver", [STRING, BOOL], SEMVER, parseSemver),
  func("isSemver", [STRING], BOOL, (text) => succeeds(() => parseSemver(text))),
  func("isSemver", [STRING, BOOL], BOOL, (text, normalize) => succeeds(() => parseSemver(text, normalize))),
  ...["major", "minor", "patch"].map((name, index) =>
    method(name, [SEMVER], INT, ({ numbers }) => numbers[index] ?? 0n),
  ),
  ...comparisons(SEMVER, compare),
];
