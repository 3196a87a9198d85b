import { existsSync, readFileSync, writeFileSync } from "node:fs";

const fileOf = (area) => new URL(`../recorded/${area}.txt`, import.meta.url);

/** The transcripts of one area, by name. */
export function readRecordings(area) {
  const text = existsSync(fileOf(area)) ? readFileSync(fileOf(area), "utf8") : "";
  const sections = text.split(/^## /m).slice(1);
  return new Map(
    sections.map((section) => section.trimEnd().split("\n")).map(([name, ...lines]) => [name, lines]),
  );
}

/** Writes the transcripts of `names`: from `fresh`, or else as recorded before. All others are dropped. */
export function writeRecordings(area, names, fresh, version) {
  const all = new Map([...readRecordings(area), ...fresh]);
  const sections = names
    .filter((name) => all.has(name))
    .map((name) => [`## ${name}`, ...all.get(name)].join("\n"));
  const header = `Recorded from Kubernetes ${version} by \`make parity\`. Do not edit.`;
  writeFileSync(fileOf(area), `${[header, ...sections].join("\n\n")}\n`);
}
