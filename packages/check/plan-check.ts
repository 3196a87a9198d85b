// Reads the manifests and flags of `kubedrill check` into a plan.
import { UserError } from "#base/errors";
import type { ClusterSettings } from "#cluster-file/schema";
import { clusterOf, withPullFlag, type PullFlag } from "#drill/file/read-drill";
import { readForCheck, withoutTtl, type Manifest } from "#drill/manifests/manifests";
import { pathOfSource, type RenderFlags } from "#drill/manifests/sources";
import { NameResolver, WORKLOAD_KINDS } from "#drill/objects/names";
import type { SimulateFlags } from "#drill/seeds";
import type { Renderer } from "#drill/render/renderer";
import { hasDeletePolicy, isAwaitedHook } from "#drill/run/install";
import type { OutputFlag } from "#input/flags";
import { suggestion } from "#input/validate";
import type { YamlDocument } from "#input/yaml-file";
import { POD_MAKING_KINDS } from "#judge/advice/workloads";
import { Redactor } from "#record/redaction/redactor";
import type { Waiver } from "./gate/waivers.ts";
import type { CheckPlan } from "./model/check-plan.ts";
import { parsePathFlag, type PathFlag } from "./model/path-flag.ts";
import { SCENARIOS, type Scenario } from "./model/scenario-run.ts";
import { affinityWarnings, withoutAffinity } from "./session-affinity.ts";
import { unreadFolderWarnings } from "./unread-folders.ts";

const MAX_WORKLOADS = 60;

export interface CheckFlags extends SimulateFlags, OutputFlag, PullFlag, RenderFlags {
  readonly file?: string;
  /** Whether the user named neither the cluster file nor the config file that names it. */
  readonly isFileUntrusted?: boolean;
  readonly out: string;
  readonly rate: number;
  readonly only?: readonly string[];
  readonly path?: readonly string[];
  readonly loadCommand?: readonly string[];
  readonly keepAlive?: boolean;
  readonly dryRun?: boolean;
  readonly namespace?: string;
  readonly scenarios?: readonly Scenario[];
  readonly baseline?: string;
  readonly fix?: boolean;
  /** From the config file. */
  readonly waivers?: readonly Waiver[];
}

const spellingsOf = ({ id, resource: { kind }, object: { metadata } }: Manifest): string[] => [
  metadata.name,
  `${metadata.namespace}/${metadata.name}`,
  `${kind.toLowerCase()}/${metadata.name}`,
  id,
];

function named(workloads: readonly Manifest[], name: string): Manifest[] {
  const found = workloads.filter((each) => spellingsOf(each).includes(name));
  if (found.length > 0) return found;
  throw new UserError(
    `these manifests hold no workload ${name}${suggestion(name, workloads.flatMap(spellingsOf), "")}`,
  );
}

/** The `--path` that applies to each workload, by id. A path that names a workload wins over one that names none. */
function pathsByWorkload(workloads: readonly Manifest[], texts: readonly string[]): Map<string, PathFlag> {
  const flags = texts.map(parsePathFlag);
  const twice = flags.find((flag, at) => flags.findIndex(({ workload }) => workload === flag.workload) < at);
  if (twice)
    throw new UserError(`--path is given twice for ${twice.workload ?? "every workload"}, and each gets one`);
  return new Map(
    flags
      .toSorted((a, b) => Number(a.workload !== undefined) - Number(b.workload !== undefined))
      .flatMap((flag) =>
        (flag.workload === undefined ? workloads : named(workloads, flag.workload)).map(
          ({ id }) => [id, flag] as const,
        ),
      ),
  );
}

/** The `--load-command` of each workload, by id. A name starts in lower case, unlike a variable that the command sets. */
function commandsByWorkload(
  workloads: readonly Manifest[],
  chosen: readonly Manifest[],
  texts: readonly string[],
): Map<string, string> {
  const served = chosen.filter(({ resource }) => WORKLOAD_KINDS.includes(resource.kind));
  const commands = new Map<string, string>();
  for (const text of texts) {
    const [, name, command = ""] = /^(?:([a-z0-9][a-z0-9./-]*)=)?(.*)$/s.exec(text) ?? [];
    if (command.trim() === "") throw new UserError("--load-command must be [NAME=]COMMAND");
    if (name === undefined && served.length !== 1)
      throw new UserError("say which workload --load-command is for, as NAME=COMMAND");
    for (const { id, resource } of name === undefined ? served : named(workloads, name)) {
      if (!WORKLOAD_KINDS.includes(resource.kind))
        throw new UserError(
          `${name} is a ${resource.kind}, which gets no load, so it takes no --load-command`,
        );
      if (commands.has(id)) throw new UserError(`--load-command is given twice for ${id}, and each gets one`);
      commands.set(id, command);
    }
  }
  return commands;
}

/** Hides each value of flags such as `--set a=1,b=2`. */
function hideSetValues({ set = [], setString = [] }: RenderFlags, redactor: Redactor): void {
  for (const pair of [...set, ...setString].flatMap((text) => text.split(/(?<!\\),/))) {
    const [, name = "", value = ""] = /^(?:[^=]*?([^.=]*)=)?(.*)$/s.exec(pair) ?? [];
    redactor.hideChartValue({ name, value: value.replaceAll("\\,", ",") });
  }
}

/** Refuses flags for charts where they would have no effect. */
function checkChartFlags(
  manifests: readonly Manifest[],
  { values, set, setString, release }: RenderFlags,
): void {
  const [given] =
    Object.entries({ values, set, "set-string": setString, release }).find(([, value]) => value) ?? [];
  if (given && !manifests.some(({ written }) => written.release))
    throw new UserError(`--${given} is for a chart, and there is none among these manifests`);
}

/** Reads the cluster file. One that only came with the working directory may not run a command outside a sandbox. */
function clusterFor({ file, isFileUntrusted }: CheckFlags, redactor: Redactor): ClusterSettings {
  const cluster = clusterOf({ value: file, locate: () => file ?? "" }, ".", { variables: {}, redactor });
  const runsCommands = cluster.allowHostCommands || cluster.images?.some((rule) => "command" in rule);
  if (!isFileUntrusted || !runsCommands) return cluster;
  if (cluster.isolation !== "none") return { ...cluster, isolation: "namespaces" };
  throw new UserError(
    `${file} runs commands on this machine with no sandbox, which a config file may not ask for; if you trust it, pass it with -f`,
  );
}

export function planCheck(
  sources: readonly (string | YamlDocument)[],
  names: NameResolver,
  redactor: Redactor,
  flags: CheckFlags,
  renderer?: Renderer,
): CheckPlan {
  const { only, rate, path = [], keepAlive = false } = flags;
  hideSetValues(flags, redactor);
  const { manifests: written, notTried } = readForCheck(sources, names, redactor, {
    renderer,
    renderFlags: flags,
  });
  checkChartFlags(written, flags);
  const installed = written.map(withoutTtl).map(withoutAffinity);
  const manifests = installed.filter(
    (each) => !isAwaitedHook(each) && !hasDeletePolicy(each, "hook-succeeded"),
  );
  const workloads = installed
    .filter((each) => isAwaitedHook(each) || manifests.includes(each))
    .filter(({ resource }) => POD_MAKING_KINDS.includes(resource.kind));
  if (workloads.length === 0) {
    const others = notTried.length > 0 ? `, and it cannot try ${notTried[0]?.name}` : "";
    throw new UserError(`these manifests hold no workload, such as a Deployment or a Job${others}`);
  }
  const wanted = only?.flatMap((name) => named(workloads, name));
  const chosen = workloads.filter((each) => wanted?.includes(each) ?? true);
  if (chosen.length > MAX_WORKLOADS)
    throw new UserError(`that is ${chosen.length} workloads; choose up to ${MAX_WORKLOADS} with --only`);
  const paths = sources.map((source) => (typeof source === "string" ? source : pathOfSource(source.value)));
  return {
    installed,
    manifests,
    notTried,
    warnings: [...unreadFolderWarnings(paths, flags.out), ...affinityWarnings(written)],
    cluster: withPullFlag(clusterFor(flags, redactor), flags),
    chosen: chosen.filter((each) => !isAwaitedHook(each)),
    chosenHooks: chosen.filter(isAwaitedHook),
    isPartial: only !== undefined,
    scenarios: SCENARIOS.filter((each) => each === "start" || (flags.scenarios?.includes(each) ?? true)),
    ratePerSecond: rate,
    keepAlive,
    commands: commandsByWorkload(workloads, chosen, flags.loadCommand ?? []),
    paths: pathsByWorkload(workloads, path),
  };
}
