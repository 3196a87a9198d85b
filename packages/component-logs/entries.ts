export const LEVELS = { trace: 10, debug: 20, info: 30, warn: 40, error: 50, fatal: 60 } as const;
export type LevelName = keyof typeof LEVELS;

/** A line of a component's log, as pino writes it. */
export interface LogEntry {
  readonly [field: string]: unknown;
  readonly time: number;
  readonly level: number;
  readonly component: string;
  readonly msg?: string;
  readonly object?: string;
  readonly owner?: string;
  readonly err?: { readonly message?: string; readonly stack?: string };
}

const NATS_LINE = /^\[\d+\] (\d{4})\/(\d\d)\/(\d\d) ([\d:]{8}(?:\.\d{3})?)\d* \[(\w{3})\] (.*)$/;
const NATS_LEVELS: Readonly<Record<string, LevelName>> = {
  TRC: "trace",
  DBG: "debug",
  WRN: "warn",
  ERR: "error",
  FTL: "fatal",
};

function pinoEntry(line: string): LogEntry | undefined {
  try {
    const entry = JSON.parse(line) as LogEntry | null;
    return typeof entry?.time === "number" && typeof entry.level === "number" ? entry : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Parses a line from pino or from NATS. Any other line, such as a crash's, becomes an error at the time of the line
 * before.
 */
export function parseEntry(component: string, line: string, previousTimeMs: number): LogEntry {
  const entry = pinoEntry(line);
  if (entry) return { ...entry, component: entry.component ?? component };
  const [, year, month, day, clockTime, level = "", msg] = NATS_LINE.exec(line) ?? [];
  if (msg === undefined) return { level: LEVELS.error, time: previousTimeMs, component, msg: line };
  // NATS writes local time, which is how a date without a zone is read.
  const time = Date.parse(`${year}-${month}-${day}T${clockTime}`);
  return { level: LEVELS[NATS_LEVELS[level] ?? "info"], time, component, msg };
}

export function formatEntry(entry: LogEntry): string {
  const { time, level, component, object, owner: _, msg = "", err, ...fields } = entry;
  const levelName = Object.entries(LEVELS).find(([, value]) => value === level)?.[0] ?? "";
  const details = Object.entries(fields).map(([name, value]) => ` ${name}=${JSON.stringify(value)}`);
  const cause = err?.message === undefined ? "" : ` error=${JSON.stringify(err.message)}`;
  const stack = level >= LEVELS.error && err?.stack ? `\n${err.stack.replace(/^/gm, "    ")}` : "";
  const head = `${new Date(time).toISOString().slice(11, 23)} ${levelName.padEnd(5)} ${component}`;
  const message = (object ? `${object}: ${msg}` : msg).replaceAll("\n", "\\n");
  return `${head} ${message}${details.join("")}${cause}${stack}`;
}
