// Formats a diagnosis as plain text.
import type { Diagnosis, Finding } from "./finding.ts";
import { firstNames } from "./phrases.ts";

const MARKS = { stuck: "✗", waiting: "…", warning: "!" };

export function headline({ subject, state, standing }: Diagnosis): string {
  if (state === "unknown") return `${subject} cannot be read: ${standing}`;
  if (state === "stuck") return `${subject} is stuck: ${standing}`;
  return state === "fine"
    ? `Nothing is stuck in ${subject}: ${standing}`
    : `${subject} is waiting: ${standing}`;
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
