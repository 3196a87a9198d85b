export interface LogLine {
  readonly epochMs: number;
  readonly text: string;
}

interface PinoRecord {
  readonly [field: string]: unknown;
  readonly time: number;
  readonly level: number;
  readonly msg?: string;
  readonly err?: { readonly message?: string; readonly stack?: string };
}

const LEVELS = ["", "trace", "debug", "info", "warn", "error", "fatal"];
const ERROR_LEVEL = 50;

function recordOf(line: string): PinoRecord | undefined {
  try {
    const record = JSON.parse(line) as PinoRecord | null;
    return typeof record?.time === "number" ? record : undefined;
  } catch {
    return undefined;
  }
}

function readable(component: string, record: PinoRecord): string {
  const { time, level, msg = "", err, component: _, ...fields } = record;
  const details = Object.entries(fields).map(([name, value]) => ` ${name}=${JSON.stringify(value)}`);
  const cause = err?.message === undefined ? "" : ` error=${JSON.stringify(err.message)}`;
  const stack = level >= ERROR_LEVEL && err?.stack ? `\n${err.stack.replace(/^/gm, "    ")}` : "";
  const head = `${new Date(time).toISOString().slice(11, 23)} ${(LEVELS[level / 10] ?? "").padEnd(5)}`;
  return `${head} ${component} ${msg.replaceAll("\n", "\\n")}${details.join("")}${cause}${stack}`;
}

/** Reads a component's log. A line that is not pino's, such as a crash's, takes the time of the one before. */
export function parseLog(component: string, log: string, format: "text" | "json"): LogLine[] {
  let epochMs = 0;
  return log
    .split("\n")
    .filter(Boolean)
    .map((line) => {
      const record = recordOf(line);
      epochMs = record?.time ?? epochMs;
      if (format === "json")
        return { epochMs, text: record ? line : JSON.stringify({ component, msg: line }) };
      return { epochMs, text: record ? readable(component, record) : `${component} ${line}` };
    });
}
