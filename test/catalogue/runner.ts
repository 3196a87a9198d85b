// Checks the variants, and then the failed defects once more with their advice followed. Nothing is tried twice.
import { keyOf } from "./manifests.ts";
import { batchesOf } from "./batches.ts";
import { runCheck } from "./run-check.ts";
import { curedBy, findingsFor, mistakeIn } from "./scoring.ts";

/** Calls `onFindings` for each variant as its run ends. */
async function checkAll(variants, round, { check = runCheck, parallel = 1, out, signal }, onFindings) {
  const waiting = [...batchesOf(variants).entries()];
  async function work() {
    while (waiting.length > 0 && !signal?.aborted) {
      const [index, batch] = waiting.shift();
      const run = `${round}-${index + 1}`;
      const findings = await check(batch, run, { out, signal })
        .then((report) => batch.map(({ name }) => findingsFor(name, report)))
        .catch(({ message }) => batch.map(() => ({ reasons: [message], advice: [] })));
      if (!signal?.aborted) batch.forEach((variant, at) => onFindings(variant, { ...findings[at], run }));
    }
  }
  await Promise.all(Array.from({ length: parallel }, work));
}

/** Gives a verdict for each variant and each cure: `{ variant, outcome, run, mistake }`. */
export async function runCatalogue(variants, { cures = true, onVerdict, ...settings } = {}) {
  const verdicts = [];
  function record(variant, { outcome, run }, mistake) {
    const verdict = { variant, outcome, run, mistake };
    verdicts.push(verdict);
    onVerdict?.(verdict);
  }
  const judge = (variant, findings) => record(variant, findings, mistakeIn(variant, findings, settings));

  const findingsByKey = new Map();
  const failed = [];
  await checkAll(variants, "variants", settings, (variant, findings) => {
    judge(variant, findings);
    findingsByKey.set(keyOf(variant.objects), findings);
    if (variant.type === "defect" && findings.outcome === "fail") failed.push({ variant, findings });
  });
  if (!cures) return verdicts;

  // Cures with the same objects share one result, which may be a sound variant's.
  const curesByKey = new Map();
  for (const { variant, findings } of failed) {
    let cured;
    try {
      cured = curedBy(findings.advice, variant);
    } catch ({ message }) {
      record(
        { type: "cured", name: variant.name },
        { run: findings.run },
        `a patch does not apply: ${message}`,
      );
      continue;
    }
    const key = keyOf(cured.objects);
    if (findingsByKey.has(key)) judge(cured, findingsByKey.get(key));
    else curesByKey.set(key, [...(curesByKey.get(key) ?? []), cured]);
  }
  const distinct = [...curesByKey.values()].map(([first]) => first);
  await checkAll(distinct, "cures", settings, ({ objects }, findings) => {
    for (const cured of curesByKey.get(keyOf(objects))) judge(cured, findings);
  });
  return verdicts;
}
