// The bundles hold other people's code, whose licences must travel with it.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const PACKAGE_FOLDER = /^.*node_modules\/(@[^/]+\/)?[^/]+/;
const LEGAL_FILE = /^(licen[cs]e|notice|copying|copyrightnotice)\b/i;

function sectionOn(folder: string): string {
  const read = (name: string): string => readFileSync(join(folder, name), "utf8").trim();
  const { name, version, license } = JSON.parse(read("package.json")) as Record<string, string | undefined>;
  const texts = readdirSync(folder)
    .filter((file) => LEGAL_FILE.test(file))
    .sort()
    .map(read);
  if (!license && texts.length === 0) throw new Error(`${name} has no licence, so it cannot be bundled`);
  return [`==== ${name} ${version}${license ? ` (${license})` : ""}`, ...texts].join("\n\n");
}

/** The licence and notices of each package that one of these files, named from `root`, belongs to. */
export function licencesOf(root: string, files: readonly string[]): string {
  const folders = new Set(files.flatMap((file) => PACKAGE_FOLDER.exec(file)?.[0] ?? []));
  const sections = [...folders].map((folder) => sectionOn(join(root, folder)));
  return `${[...new Set(sections)].sort().join("\n\n")}\n`;
}
