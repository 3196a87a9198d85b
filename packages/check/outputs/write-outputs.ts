// The files that `check` writes beside a drill's reports, and what it prints.
import { readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { oneLine } from "#base/text";
import { withDriver } from "#report/driver-note";
import { junitOf } from "#report/junit";
import { list, section } from "#report/page-parts";
import { ReportFolder } from "#report/report-folder";
import { fixSections, type Fix } from "../fix/fix.ts";
import { SCORECARD_FILE } from "../gate/baseline.ts";
import type { Gate } from "../gate/gate.ts";
import { gateSections, gateTally, type Section } from "../gate/wording.ts";
import { pathWithin, repositoryOf } from "../model/repository.ts";
import { scorecardPage } from "../scorecard/page.ts";
import type { ScoredRun } from "../scorecard/scorecard.ts";
import { formatScorecard } from "../scorecard/text.ts";
import { tallyOf } from "../scorecard/wording.ts";
import { githubAnnotations, gitlabCodeQuality } from "./annotations.ts";
import type { Finding } from "./findings.ts";
import { junitGateOf } from "./junit-gate.ts";
import { markdownOf } from "./markdown.ts";

export interface CheckResult extends ScoredRun {
  readonly gate: Gate;
  /** Whether there is a baseline or a waiver. If not, the gate says nothing that the scorecard does not. */
  readonly isGated: boolean;
  readonly findings: readonly Finding[];
  readonly fix?: Fix;
  /** With `--seeds`, how the outcomes differed. */
  readonly seeds?: Section;
}

export const jsonOf = ({ scorecard, gate, isGated, fix, seeds }: CheckResult): string =>
  JSON.stringify({ ...scorecard, gate: isGated ? gate : undefined, fix, seeds: seeds?.lines }, null, 2);

const gateSectionsOf = ({ gate, isGated }: CheckResult): Section[] => (isGated ? gateSections(gate) : []);
const laterSectionsOf = ({ seeds, fix }: CheckResult): Section[] => [
  ...(seeds ? [seeds] : []),
  ...(fix ? fixSections(fix) : []),
];

/** The result for a terminal. The line that decides the exit code comes last, where it stays in view. */
export function textOf(result: CheckResult, page: string): string {
  const { scorecard, gate, isGated } = result;
  const sections = [...gateSectionsOf(result).toReversed(), ...laterSectionsOf(result)].map(
    ({ title, lines }) => [`${title}:`, ...lines.map((line) => `  ${oneLine(line)}`)].join("\n"),
  );
  const verdict = isGated
    ? [`${withDriver(`GATE ${gate.verdict.toUpperCase()}`, scorecard)}: ${gateTally(gate)}`]
    : [];
  const report = `Report: ${page}, with ${SCORECARD_FILE}, summary.md, run.json and junit.xml beside it`;
  return `\n${[formatScorecard(scorecard), ...sections, ...verdict].join("\n\n")}\n${report}`;
}

/** Writes every report of the run, over any that it has written before. Gives the path of its page. */
export function writeOutputs(result: CheckResult, out: string): string {
  const { record, scorecard, gate, isGated, findings, fix } = result;
  const sections = [...gateSectionsOf(result), ...laterSectionsOf(result)];
  const lead = [
    isGated && section(`Gate: ${gate.verdict}. This decides the exit code.`, list([gateTally(gate)])),
    sections.map(({ title, lines }) => section(title, list(lines))),
  ];
  const run = new ReportFolder(out).write(
    record,
    (report, assets) => scorecardPage(scorecard, report, assets, lead),
    isGated ? { verdict: gate.verdict, reason: `The gate decides: ${gateTally(gate)}` } : undefined,
  );
  const { page, junit } = run.files;
  if (isGated) writeFileSync(junit, junitOf(run, undefined, junitGateOf(gate, result.cellsOfChecks)));
  const repository = repositoryOf(".") ?? ".";
  const pathOf = (file: string): string | undefined => pathWithin(repository, file);
  // An annotation is read by itself, far from the summary.
  const labelled = findings.map((each) => ({ ...each, title: withDriver(each.title, scorecard) }));
  const files = {
    [SCORECARD_FILE]: jsonOf(result),
    "summary.md": markdownOf({
      scorecard,
      gate,
      tally: isGated ? gateTally(gate) : tallyOf(scorecard),
      sections: [...gateSections(gate), ...laterSectionsOf(result)],
      findings,
      patches: new Map(
        Object.values(fix?.files ?? {}).map((file) => [basename(file), readFileSync(file, "utf8")]),
      ),
    }),
    "github-annotations.txt": githubAnnotations(labelled, pathOf),
    "gitlab-code-quality.json": gitlabCodeQuality(labelled, pathOf),
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dirname(page), name), text);
  return page;
}
