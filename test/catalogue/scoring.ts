// Whether `check` was right about a variant.
import { isTargetOf, patched } from "./manifests.ts";

const WORST_FIRST = ["fail", "inconclusive", "untested", "pass"];

/** The findings of a scorecard for one namespace. The outcome is undefined if nothing there was judged. */
export function findingsFor(namespace, { deployments, others }) {
  const results = [...deployments, ...others]
    .filter((row) => row.namespace === namespace)
    .flatMap(({ kind, name, results }) => results.map((result) => ({ ...result, of: `${kind}/${name}` })));
  const outcome = WORST_FIRST.find((each) => results.some((result) => result.outcome === each));
  const reasons = results
    .filter((result) => result.outcome === outcome && outcome !== "pass")
    .map(
      ({ of, scenario, reason, advice }) => `${of} ${scenario}: ${reason ?? advice[0]?.because ?? outcome}`,
    );
  return { outcome, reasons, advice: results.flatMap((result) => result.advice) };
}

const wordsOf = ({ because, setting, change }) => [because, setting, change].filter(Boolean).join("\n");
const quoted = (texts) => [...new Set(texts)].map((text) => `"${text.replaceAll("\n", " | ")}"`).join(", ");

/** Says in words what a patch does to `spec.replicas`, so that a pattern can forbid that too. */
function replicaChangeOf(patch, objects) {
  const replicas = patch.patch.spec?.replicas;
  if (typeof replicas !== "number") return [];
  const before = objects.find((object) => isTargetOf(patch, object))?.spec.replicas ?? 1;
  return [`Its patch would ${replicas > before ? "raise" : "set"} spec.replicas to ${replicas}.`];
}

function adviceMistake({ advice: wanted, never, objects }, advice) {
  const texts = advice.map(wordsOf);
  const changes = advice.flatMap(({ patches = [] }) =>
    patches.flatMap((each) => replicaChangeOf(each, objects)),
  );
  const unsafe = [...texts, ...changes].filter((text) => never?.test(text));
  if (unsafe.length > 0) return `its advice is unsafe: ${quoted(unsafe)}`;
  if (texts.some((text) => wanted.test(text))) return undefined;
  return `no advice matches ${wanted}: ${quoted(texts) || "there is none"}`;
}

/** Why the verdict is wrong, or undefined if it is right. A busy host excuses only the lack of a verdict. */
export function mistakeIn(variant, { outcome, reasons, advice }, { busy = false } = {}) {
  const why = reasons.join("; ");
  const isDefect = variant.type === "defect";
  switch (outcome) {
    case "fail":
      return isDefect ? adviceMistake(variant, advice) : `it failed: ${why}`;
    case "inconclusive":
      return busy ? undefined : `it was inconclusive on a quiet host: ${why}`;
    case "untested":
      return busy || variant.untested ? undefined : `it was untested: ${why}`;
    case "pass":
      if (isDefect) return `it passed. ${variant.harm}`;
      return variant.untested ? "it passed, though it cannot be tested" : undefined;
    default:
      return `it was not judged: ${why || "the report has no result for it"}`;
  }
}

/** A failed defect after its advice has been followed. It throws if a patch cannot be applied. */
export function curedBy(advice, variant) {
  const patches = advice.flatMap((each) => each.patches ?? []);
  const byWords = patches.length === 0 || (variant.redesign && advice.some((each) => !each.patches?.length));
  return {
    type: "cured",
    name: variant.name,
    by: byWords ? "words" : "patches",
    objects: byWords ? variant.cure : patched(variant, patches),
  };
}

export const lineOf = ({ variant: { type, name, by }, outcome = "none", run, mistake }) =>
  `${mistake ? "WRONG" : "ok   "} ${type.padEnd(6)} ${name.padEnd(30)} ${outcome}` +
  `${by ? ` (by ${by})` : ""}${mistake ? `\n      In ${run}, ${mistake}` : ""}`;

export function scoreOf(verdicts) {
  const tally = (type, label, wanted) => {
    const all = verdicts.filter(({ variant }) => variant.type === type);
    const count = (outcome) => all.filter((verdict) => verdict.outcome === outcome).length;
    const others = WORST_FIRST.filter((each) => each !== wanted && count(each) > 0);
    return [
      `${label}: ${count(wanted)} of ${all.length} ${wanted}`,
      ...others.map((each) => `${count(each)} ${each}`),
    ].join(", ");
  };
  const wrong = verdicts.filter(({ mistake }) => mistake).map(({ variant }) => variant.name);
  return [
    tally("defect", "Defects", "fail"),
    tally("sound", "Sound variants", "pass"),
    tally("cured", "Cured defects", "pass"),
    `Wrong verdicts: ${wrong.length}${wrong.length > 0 ? ` (${[...new Set(wrong)].join(",")})` : ""}`,
  ].join("\n");
}
