// What the gate changes in junit.xml, so that a CI system shows a failure exactly when the exit code does.
import type { JunitGate } from "#report/junit";
import type { Gate } from "../gate/gate.ts";
import { gateSections, gateTally } from "../gate/wording.ts";
import type { ScoredRun } from "../scorecard/scorecard.ts";

export function junitGateOf(gate: Gate, cellsOfChecks: ScoredRun["cellsOfChecks"]): JunitGate {
  const excuses = cellsOfChecks.map(({ target, scenario }) => {
    const cell = gate.cells.find((each) => each.target === target && each.scenario === scenario);
    if (cell?.status === "waived") return `waived (${cell.note})`;
    return cell?.status === "known" ? "known from the baseline" : undefined;
  });
  const details = gateSections(gate).flatMap(({ title, lines }) => [`${title}:`, ...lines]);
  return { verdict: gate.verdict, message: gateTally(gate), details, excuses };
}
