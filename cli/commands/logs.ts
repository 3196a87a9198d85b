import { once } from "node:events";
import { Option, type Command } from "commander";
import { UserError } from "#base/errors";
import { realMs } from "#base/time";
import { requireRunning } from "#client/handle";
import { durationUpTo, numberFrom, outputOption, type OutputFlag } from "#input/flags";
import { componentsOn, nodeOf } from "#protocol/names/component-names";
import { HOLLOW_HOST } from "#protocol/settings/node-pools";
import { LEVELS, readable, type Entry, type LevelName } from "../logs/entries.ts";
import { LogReader, merged } from "../logs/log-reader.ts";
import { about, loggedNameOf } from "../logs/object-filter.ts";
import { print } from "../output/terminal.ts";
import { contextOf, controlOf, examples, type Context } from "./context.ts";

const POLL_PERIOD = realMs(250);
/** While following, a line waits this long for earlier ones that other components are still writing. */
const SETTLING_MS = 100;
const YEAR_MS = 365 * 86_400_000;

interface Flags extends OutputFlag {
  readonly follow?: boolean;
  readonly tail?: number;
  readonly since?: number;
  readonly level?: LevelName;
  readonly object?: string;
}

export function addLogs(program: Command): void {
  program
    .command("logs")
    .description("show the components' logs, merged in time order; pods' logs are in `kubectl logs`")
    .argument(
      "[components...]",
      "as `status` lists them, or groups: controllers, scheduler/leader, node/node-1",
    )
    .option("-f, --follow", "go on printing new lines")
    .option("--object <kind/name>", "only lines about this object and what it owns")
    .addOption(
      new Option("--level <level>", "only lines of this level or above").choices(Object.keys(LEVELS)),
    )
    .option("--since <duration>", "only lines newer than this", durationUpTo(YEAR_MS))
    .option("--tail <lines>", "only the last lines", numberFrom(0, 1e9, { whole: true }))
    .addOption(outputOption())
    .addHelpText(
      "after",
      examples(
        "logs -f --level warn",
        "logs --object deploy/web -n demo",
        "logs controllers/leader --tail 20 -o json",
      ),
    )
    .action((components: string[], flags: Flags, command: Command) =>
      showLogs(components, flags, contextOf(command)),
    );
}

async function showLogs(components: readonly string[], flags: Flags, context: Context): Promise<void> {
  const { clock, cluster } = context;
  const isWanted = entryFilter(flags, context);
  if (cluster.folder.loggedComponents().length === 0) requireRunning(cluster);
  const choices = await Promise.all(components.map((wanted) => componentFilter(wanted, context)));
  const readers = new Map<string, LogReader>();

  function* unread(): Generator<Entry> {
    // A node that is added brings logs of its own.
    for (const name of cluster.folder.loggedComponents()) {
      const isChosen = choices.length === 0 || choices.some((chooses) => chooses(name));
      if (isChosen && !readers.has(name)) readers.set(name, new LogReader(name, cluster.folder.logOf(name)));
    }
    const settledMs = clock.now().epochMs - SETTLING_MS;
    // A line from the future means that the host's clock was set back, and is not waited for.
    const isSettled = ({ time }: Entry): boolean => time <= settledMs || time > clock.now().epochMs;
    for (const entry of merged(readers.values(), flags.follow ? isSettled : undefined))
      if (isWanted(entry)) yield entry;
  }
  const show = async (entries: Iterable<Entry>): Promise<void> => {
    for (const entry of entries) {
      print(flags.output === "json" ? JSON.stringify(entry) : readable(entry));
      if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
    }
  };

  await show(flags.tail === undefined ? unread() : lastOf(unread(), flags.tail));
  while (flags.follow) {
    await clock.sleep(POLL_PERIOD);
    await show(unread());
  }
}

function lastOf(entries: Iterable<Entry>, count: number): Entry[] {
  const kept: Entry[] = [];
  for (const entry of entries) if (kept.push(entry) > 2 * count) kept.splice(0, kept.length - count);
  return kept.slice(Math.max(0, kept.length - count));
}

function entryFilter(flags: Flags, { clock, namespace }: Context): (entry: Entry) => boolean {
  const fromMs = clock.now().epochMs - (flags.since ?? Infinity);
  const passes = ({ level, time }: Entry): boolean =>
    level >= LEVELS[flags.level ?? "trace"] && time >= fromMs;
  if (flags.object === undefined) return passes;
  const isAbout = about(loggedNameOf(flags.object, namespace));
  // It goes first, to learn of owners from every line.
  return (entry) => isAbout(entry) && passes(entry);
}

async function componentFilter(wanted: string, context: Context): Promise<(name: string) => boolean> {
  const known = context.cluster.folder.loggedComponents();
  const [kind, which] = wanted.split("/");
  if (which === "leader" && known.includes(`${kind}/1`)) {
    const { components } = await (await controlOf(context)).status();
    const leader = components.find(({ name, leader }) => leader && name.startsWith(`${kind}/`));
    if (!leader) throw new UserError(`${kind} has no leader at the moment`);
    return (name) => name === leader.name;
  }
  const names = kind === "node" ? componentsOn(which ?? "") : [wanted];
  const chooses = (name: string): boolean => names.includes(name) || name.startsWith(`${wanted}/`);
  if (known.some(chooses)) return chooses;
  if (known.includes(HOLLOW_HOST) && names.some(nodeOf)) {
    throw new UserError(
      `${JSON.stringify(wanted)} has no log of its own; hollow nodes share that of ${HOLLOW_HOST}`,
    );
  }
  throw new UserError(`there is no component ${JSON.stringify(wanted)}; there is ${known.join(", ")}`);
}
