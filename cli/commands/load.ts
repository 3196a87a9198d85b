import { InvalidArgumentError, type Command } from "commander";
import { MAX_DURATION_SECONDS, MAX_RATE_PER_SECOND, MAX_TIMEOUT_SECONDS } from "#cluster/load-limits";
import { UserError } from "#kit/errors";
import type { LoadPlanInit, LoadProgress } from "#proto/load";
import { durationUpTo, numberFrom, outputOption, type OutputFlag } from "../input/flags.ts";
import { loadResult, loadSummary, progressLine } from "../output/load-report.ts";
import { print, printJson, remark } from "../output/terminal.ts";
import { contextOf, controlOf, examples } from "./context.ts";

/** Where progress cannot be redrawn in place, a line comes this often. */
const PLAIN_PROGRESS_MS = 10_000;

interface LoadFlags extends OutputFlag {
  readonly rate: number;
  readonly duration: number;
  readonly timeout?: number;
  readonly keepAlive?: boolean;
}

export function parseLoadTarget(text: string): LoadPlanInit {
  const target = /^(?:svc|services?)\/([a-z0-9-]+)(?::([a-z0-9-]+))?(\/[!-~]*)?$/.exec(text);
  if (!target)
    throw new InvalidArgumentError("It must be svc/NAME[:PORT][/PATH]: load goes only to Services.");
  const [, service, port = "", path = "/"] = target;
  return { service, port, path };
}

export function addLoad(program: Command): void {
  program
    .command("load")
    .description("send HTTP requests to a Service at a constant rate, whatever its replies do")
    .argument("<target>", "svc/NAME[:PORT][/PATH]", parseLoadTarget)
    .requiredOption("--rate <per-second>", "requests a second", numberFrom(0.01, MAX_RATE_PER_SECOND))
    .requiredOption(
      "--duration <time>",
      "for how long, such as 90s",
      durationUpTo(MAX_DURATION_SECONDS * 1000),
    )
    .option(
      "--timeout <time>",
      "when a request counts as failed (default: 5s)",
      durationUpTo(MAX_TIMEOUT_SECONDS * 1000),
    )
    .option("--keep-alive", "reuse connections, each of which stays on its pod")
    .addOption(outputOption())
    .addHelpText("after", examples("load svc/web -n demo --rate 60 --duration 1m"))
    .action(async (target: LoadPlanInit, flags: LoadFlags, command: Command) => {
      const context = contextOf(command);
      const plan = {
        ...target,
        namespace: context.namespace ?? "default",
        ratePerSecond: flags.rate,
        durationMs: flags.duration,
        timeoutMs: flags.timeout ?? 5000,
        keepAlive: flags.keepAlive,
      };
      const interrupt = new AbortController();
      process.once("SIGINT", () => interrupt.abort());
      const last = await follow((await controlOf(context)).load(plan, interrupt.signal));
      if (!last) throw new UserError("the load was interrupted before it began");
      if (flags.output === "json") printJson(loadResult(last));
      else print(loadSummary(last));
    });
}

async function follow(updates: AsyncIterable<LoadProgress>): Promise<LoadProgress | undefined> {
  const redraw = (text: string): unknown => process.stderr.isTTY && process.stderr.write(`\r\x1b[K${text}`);
  let last: LoadProgress | undefined;
  let nextLineMs = PLAIN_PROGRESS_MS;
  try {
    for await (last of updates) {
      redraw(progressLine(last));
      if (process.stderr.isTTY || last.final || last.elapsedMs < nextLineMs) continue;
      remark(progressLine(last));
      nextLineMs += PLAIN_PROGRESS_MS;
    }
  } finally {
    redraw("");
  }
  return last;
}
