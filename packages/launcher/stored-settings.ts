// A cluster's settings, from its file and flags or from those that it last ran with.
import { dirname, resolve } from "node:path";
import { UserError } from "#base/errors";
import { checkClusterDocument } from "#cluster-file/check";
import type { ClusterSettings } from "#cluster-file/schema";
import { urlListProblem } from "#cluster-file/servers";
import { readYamlFile } from "#input/yaml-file";
import type { Isolation } from "#protocol/settings/isolation";
import { readJsonFile, type StateFolder } from "#state/state-folder";

const STORED_FORMAT = 1;

export interface SettingFlags {
  readonly file?: string;
  readonly nodes?: number;
  readonly hollowNodes?: number;
  readonly speed?: number;
  readonly isolation?: Isolation;
  readonly allowHostCommands?: boolean;
  readonly pull?: boolean;
  /** The URLs of an external etcd, with commas between. `nats` has the same form. */
  readonly store?: string;
  readonly nats?: string;
}

/** Settings as the user wrote them. They are stored so, and read again as any cluster file is. */
interface WrittenSettings {
  readonly values: object;
  /** The folder that relative paths in the settings start from. */
  readonly base: string;
}

export function storedSettings(folder: StateFolder): WrittenSettings | undefined {
  const stored = readJsonFile<WrittenSettings & { format: number }>(folder.settings);
  if (stored && stored.format !== STORED_FORMAT) {
    throw new UserError(
      `${folder.settings} is in format ${stored.format}, and this kubedrill reads format ${STORED_FORMAT}; ` +
        `use a newer one, or erase the cluster with ${folder.eraseCommand}`,
    );
  }
  return stored && { values: stored.values, base: stored.base };
}

export const settingsFileOf = (written: WrittenSettings): string =>
  JSON.stringify({ format: STORED_FORMAT, ...written });

/** Merges the sources of settings: a file replaces the stored settings, and flags override either. */
export function chooseSettings(flags: SettingFlags, stored: WrittenSettings | undefined): WrittenSettings {
  const { file, nodes, hollowNodes, speed, isolation, allowHostCommands } = flags;
  const { values, base } = file === undefined ? (stored ?? { values: {}, base: "/" }) : readClusterFile(file);
  const unknownImages = flags.pull ? "pull" : undefined;
  const given = Object.entries({
    nodes,
    hollowNodes,
    speed,
    isolation,
    allowHostCommands,
    unknownImages,
  }).filter(([, v]) => v !== undefined);
  if (file !== undefined && nodes !== undefined && "nodes" in values && Array.isArray(values.nodes)) {
    throw new UserError(`--nodes would discard the nodes that ${file} lists; leave out one or the other`);
  }
  const chosen: Record<string, unknown> = { ...values, ...Object.fromEntries(given) };
  for (const kind of ["store", "nats"] as const) {
    const urls = flags[kind]?.split(",");
    if (!urls) continue;
    const problem = urlListProblem(urls, kind);
    if (problem) throw new UserError(`--${kind} ${problem}`);
    chosen[kind] = { ...(chosen[kind] as object | undefined), urls };
  }
  return { values: chosen, base };
}

export const checkedSettings = ({ values, base }: WrittenSettings, folder: StateFolder): ClusterSettings =>
  checkClusterDocument({ value: values, locate: () => folder.settings }, base);

function readClusterFile(file: string): WrittenSettings {
  const [document = { value: {}, locate: () => file }, second] = readYamlFile(file);
  if (second)
    throw new UserError(`${second.locate([])}: a cluster file holds one document, and this is a second`);
  const { value } = document;
  if (typeof value === "object" && value !== null && "apiVersion" in value) {
    throw new UserError(
      `${file} is not a cluster file; apply a manifest with \`kubedrill kubectl apply -f\``,
    );
  }
  const base = dirname(resolve(file));
  checkClusterDocument(document, base);
  return { values: value as object, base };
}
