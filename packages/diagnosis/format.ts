// Formats a diagnosis as plain text.
import { asClause, type Diagnosis, type Finding } from "./finding.ts";
import { firstNames } from "./phrases.ts";

const MARKS = { stuck: "✗", waiting: "…", warning: "!" };

/** Where a summary turns from a cause to its effects or details. */
const AFTER_CAUSE = /(, (so|which|and its) |: ).*/s;

/** One line that leads with the first cause, since a status such as "3 of 3 ready" may show nothing wrong. */
export function headline({ subject, state, standing, findings: [first] }: Diagnosis): string {
  if (state === "unknown") return `${subject} cannot be read: ${standing}`;
  if (state === "fine" || !first) return `Nothing is stuck in ${subject}: ${standing}`;
  return `${subject} is ${state}: ${asClause(first).replace(AFTER_CAUSE, "")} (${standing})`;
}

export function findingLines({ severity, summary, path, alike = [], evidence, changes }: Finding): string[] {
  const labelled = (label: string, lines: readonly string[]): string[] =>
    lines
      .flatMap((line) => line.split("\n"))
      .map((line, index) => `  ${(index === 0 ? label : "").padEnd(10)}${line}`);
  return [
    `${MARKS[severity]} ${summary}`,
    ...labelled("at", path.length > 0 ? [path.join(" → ")] : []),
    ...labelled("also", alike.length > 0 ? [firstNames(alike)] : []),
    ...labelled("evidence", evidence),
    ...labelled("change", changes),
  ];
}

export const formatDiagnosis = (diagnosis: Diagnosis): string =>
  [headline(diagnosis), ...diagnosis.findings.map((finding) => findingLines(finding).join("\n"))].join(
    "\n\n",
  );
