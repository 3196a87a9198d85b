// Reads the scorecard of an earlier run, and pairs its rows with those of this one.
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { UserError } from "#base/errors";
import { readTextFile } from "#input/text-file";
import { validate } from "#input/validate";
import { valueAt } from "#kube/loose-json";
import { PROTOCOLS } from "#load/protocols";
import { fileOf } from "../model/source.ts";
import type { Row } from "../scorecard/scorecard.ts";

export const SCORECARD_FILE = "scorecard.json";
const MAX_BYTES = 256 * 2 ** 20;

// Only what the comparison reads is checked, so that scorecards of earlier and later versions serve too.
const result = z.object({
  scenario: z.string(),
  outcome: z.enum(["pass", "fail", "inconclusive", "untested", "skipped"]),
  podsOnly: z.boolean().optional(),
  connectionsOnly: z.boolean().optional(),
  advice: z
    .array(z.object({ of: z.string().optional(), because: z.string(), setting: z.string().optional() }))
    .readonly(),
});

// Version 0.1.0 judged only Deployments. It wrote no `others`, and no `target`, `kind` or `of`.
const row = z
  .object({
    target: z.string().optional(),
    kind: z.string().default("Deployment"),
    name: z.string(),
    namespace: z.string().optional(),
    source: z.string(),
    route: z.string().optional(),
    doesNoWork: z.literal(true).optional(),
    protocol: z.enum(PROTOCOLS).optional().catch(undefined),
    command: z.string().optional(),
    unloaded: z.string().optional(),
    results: z.array(result).readonly(),
  })
  .transform(({ target, ...rest }) => ({ ...rest, target: target ?? `deployment/${rest.name}` }));

const baseline = z.object({
  verdict: z.string(),
  driver: z.object({ name: z.string() }).optional(),
  ratePerSecond: z.number(),
  keepAlive: z.boolean().optional(),
  deployments: z.array(row).readonly(),
  others: z.array(row).readonly().optional(),
  programs: z
    .array(z.object({ image: z.string() }))
    .readonly()
    .optional(),
});

export type Baseline = z.output<typeof baseline>;
export type BaselineRow = z.output<typeof row>;
export type BaselineResult = z.output<typeof result>;

/** Reads a scorecard, or the one in a folder of reports. Undefined if there is none yet. */
export function readBaseline(path: string): Baseline | undefined {
  const isFolder = statSync(path, { throwIfNoEntry: false })?.isDirectory();
  const candidates = isFolder ? [join(path, SCORECARD_FILE), join(path, "check", SCORECARD_FILE)] : [path];
  const file = candidates.find(existsSync);
  if (file === undefined) return undefined;
  const text = readTextFile(file, MAX_BYTES);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    // The parser's message would quote the file, which may be any file at all.
    throw new UserError(
      `the baseline ${file} is ${text.trim() ? "not JSON" : "empty"}; give a ${SCORECARD_FILE}`,
    );
  }
  if (valueAt(value, "deployments") === undefined)
    throw new UserError(`the baseline ${file} is not the ${SCORECARD_FILE} of a run of check`);
  const read = validate(baseline, { value, locate: () => `the baseline ${file} is damaged` });
  if (read.verdict === "error")
    throw new UserError(`the baseline ${file} is of a run that did not finish; make it again`);
  return read;
}

type Named = Pick<Row, "kind" | "name" | "namespace" | "source">;

/** The ways in which two rows may be one object, surest first. */
const IDENTITIES: readonly ((row: Named) => string)[] = [
  ({ kind, name }) => `${kind} ${name}`,
  ({ kind, source }) => `${kind} ${fileOf(source)}`,
];

/**
 * Gives the baseline's row for each row that has one. An object that has another namespace, or another name in the same
 * file, is still paired if no other could be meant.
 */
export function pairRows(rows: readonly Row[], earlier: readonly BaselineRow[]): Map<Row, BaselineRow> {
  const pairs = new Map<Row, BaselineRow>();
  const unpaired = new Set(earlier);
  const pair = (own: Row, old: BaselineRow): void => {
    pairs.set(own, old);
    unpaired.delete(old);
  };
  for (const own of rows) {
    const old = [...unpaired].find((each) => isSameObject(each, own));
    if (old) pair(own, old);
  }
  for (const keyOf of IDENTITIES) {
    const added = rows.filter((own) => !pairs.has(own));
    for (const own of added) {
      const [old, second] = [...unpaired].filter((each) => keyOf(each) === keyOf(own));
      if (old && !second && added.filter((each) => keyOf(each) === keyOf(own)).length === 1) pair(own, old);
    }
  }
  return pairs;
}

export const isSameObject = (a: Named, b: Named): boolean =>
  a.kind === b.kind && a.name === b.name && a.namespace === b.namespace;
