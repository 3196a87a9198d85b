import type { Timer } from "#base/clock";
import type { Output } from "#base/output";
import { systemClock } from "#base/system-clock";
import { realMs } from "#base/time";
import type { RunRecord } from "#record/record";
import { redactReport } from "#record/redaction/redact-report";
import { checkLine, liveLine, stepLine } from "#report/drill-lines";
import type { Drill } from "./file/drill.ts";
import { runDrill, type RunOptions } from "./run/run-drill.ts";

const REDRAW_PERIOD = realMs(250);

/** Runs a drill, and gives `write` a line for each step and check as it happens. */
export async function narratedRun(
  drill: Drill,
  {
    driver,
    signal,
    output: { remark, showProgress },
    write,
    script,
    awaitHook,
    adaptManifests,
    lineOf = stepLine,
  }: Pick<RunOptions, "driver" | "signal" | "script" | "awaitHook" | "adaptManifests"> & {
    readonly output: Output;
    readonly write: (line: string) => void;
    /** Formats a step's line, or gives undefined for a step that gets none. */
    readonly lineOf?: typeof stepLine;
  },
): Promise<RunRecord> {
  const writeLine = (line: string | undefined): void => {
    showProgress?.("");
    if (line !== undefined) write(line);
  };
  const { clock } = driver;
  const { redactor } = drill;
  let redraw: Timer | undefined;
  let startMs: number | undefined;
  try {
    return await runDrill(drill, {
      driver,
      signal,
      script,
      awaitHook,
      adaptManifests,
      remark: (text) => remark(redactor.redact(text, "sentence")),
      showProgress: showProgress && ((text) => showProgress(redactor.redact(text, "sentence"))),
      onStart(_cluster, timeline) {
        const line = (): string => liveLine(timeline, clock.now().epochMs - (startMs ?? Infinity));
        // A terminal is redrawn by the machine's time, even if the cluster's is virtual.
        if (showProgress)
          redraw = systemClock().every(REDRAW_PERIOD, () => showProgress(redactor.redact(line(), "name")));
      },
      onStep(step) {
        startMs ??= step.atMs;
        writeLine(lineOf(redactReport(step, redactor), startMs));
      },
      onCheck: (check) => writeLine(checkLine(redactReport(check, redactor))),
    });
  } catch (error) {
    throw redactor.redactError(error);
  } finally {
    redraw?.cancel();
    showProgress?.("");
  }
}
