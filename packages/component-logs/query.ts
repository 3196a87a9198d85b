// `kubedrill logs`: selects lines from the components' log files, and merges them in time order.
import { UserError } from "#base/errors";
import { realMs } from "#base/time";
import { requireRunning, type CommandDeps } from "#client/handle";
import type { ClusterStatus } from "#proto/supervisor";
import { componentsOn, nodeOf } from "#protocol/names/component-names";
import { HOLLOW_HOST } from "#protocol/settings/node-pools";
import { LEVELS, type LevelName, type LogEntry } from "./entries.ts";
import { LogReader, mergeByTime } from "./log-reader.ts";
import { loggedNameOf, objectFilter } from "./object-filter.ts";

const POLL_PERIOD = realMs(250);
/** While following, a line waits this long for earlier ones that other components are still writing. */
const REORDER_WINDOW_MS = 100;

export interface LogQuery {
  /** Names as `status` lists them, or groups such as `controllers` and `node/node-1`. Empty means all. */
  readonly components: readonly string[];
  /** `KIND/NAME`: only the lines about this object and what it owns. */
  readonly object?: string;
  readonly namespace?: string;
  /** The lowest level to show. */
  readonly level?: LevelName;
  /** The age of the oldest line to show, in milliseconds. */
  readonly since?: number;
  readonly tail?: number;
  readonly follow?: boolean;
}

interface LogDeps extends CommandDeps {
  /** Called only to resolve `GROUP/leader`, so that a stopped cluster's logs can be read. */
  readonly statusOf: () => Promise<ClusterStatus>;
}

/** Yields the entries so far and, with `follow`, each later batch. A batch is read from disk as it is iterated. */
export async function* queryLogs(query: LogQuery, deps: LogDeps): AsyncGenerator<Iterable<LogEntry>> {
  const { clock, cluster } = deps;
  const isWanted = entryFilter(query, clock.now().epochMs);
  if (cluster.folder.loggedComponents().length === 0) requireRunning(cluster);
  const filters = await Promise.all(query.components.map((wanted) => componentFilter(wanted, deps)));
  const readers = new Map<string, LogReader>();

  function* unread(): Generator<LogEntry> {
    // A node that is added brings new log files.
    for (const name of cluster.folder.loggedComponents()) {
      const isChosen = filters.length === 0 || filters.some((matches) => matches(name));
      if (isChosen && !readers.has(name)) readers.set(name, new LogReader(name, cluster.folder.logOf(name)));
    }
    const dueMs = clock.now().epochMs - REORDER_WINDOW_MS;
    // A line from the future means that the host's clock was set back, and is not waited for.
    const isDue = ({ time }: LogEntry): boolean => time <= dueMs || time > clock.now().epochMs;
    for (const entry of mergeByTime(readers.values(), query.follow ? isDue : undefined))
      if (isWanted(entry)) yield entry;
  }

  yield query.tail === undefined ? unread() : lastOf(unread(), query.tail);
  while (query.follow) {
    await clock.sleep(POLL_PERIOD);
    yield unread();
  }
}

/** The last entries, found with no more than twice their number in memory. */
function lastOf(entries: Iterable<LogEntry>, count: number): LogEntry[] {
  const kept: LogEntry[] = [];
  for (const entry of entries) {
    kept.push(entry);
    if (kept.length > 2 * count) kept.splice(0, kept.length - count);
  }
  return kept.slice(Math.max(0, kept.length - count));
}

function entryFilter(query: LogQuery, nowMs: number): (entry: LogEntry) => boolean {
  const fromMs = nowMs - (query.since ?? Infinity);
  const passes = ({ level, time }: LogEntry): boolean =>
    level >= LEVELS[query.level ?? "trace"] && time >= fromMs;
  if (query.object === undefined) return passes;
  const isAboutObject = objectFilter(loggedNameOf(query.object, query.namespace));
  // The object filter goes first, as it learns of owners from every line.
  return (entry) => isAboutObject(entry) && passes(entry);
}

async function componentFilter(wanted: string, deps: LogDeps): Promise<(name: string) => boolean> {
  const known = deps.cluster.folder.loggedComponents();
  const [kind, which] = wanted.split("/");
  if (which === "leader" && known.includes(`${kind}/1`)) {
    const { components } = await deps.statusOf();
    const leader = components.find(({ name, leader }) => leader && name.startsWith(`${kind}/`));
    if (!leader) throw new UserError(`${kind} has no leader at the moment`);
    return (name) => name === leader.name;
  }
  const names = kind === "node" ? componentsOn(which ?? "") : [wanted];
  const matches = (name: string): boolean => names.includes(name) || name.startsWith(`${wanted}/`);
  if (known.some(matches)) return matches;
  if (known.includes(HOLLOW_HOST) && names.some(nodeOf)) {
    throw new UserError(
      `${JSON.stringify(wanted)} has no log of its own; hollow nodes share that of ${HOLLOW_HOST}`,
    );
  }
  throw new UserError(`there is no component ${JSON.stringify(wanted)}; there is ${known.join(", ")}`);
}
