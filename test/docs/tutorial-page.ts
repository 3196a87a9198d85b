// Reads a tutorial as its reader does: the commands to type, the files to save, and what should happen.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import MarkdownIt from "markdown-it";
import { PROJECT } from "../support/programs.ts";

const FOLDER = join(PROJECT, "docs/tutorials");

export const TUTORIALS = readdirSync(FOLDER).map((file) => file.replace(/\.md$/, ""));
export const tutorialText = (name) => readFileSync(join(FOLDER, `${name}.md`), "utf8");

/**
 * A page's steps, in order. A block of code that is none of these is an error, unless it is marked `not-run`.
 *
 * - An `sh` block is `{ commands, shown, code }`. A `text` block straight after it is its output. Its exit code is 0,
 *   unless the next paragraph says "exits with" another.
 * - A block after "Save this as `FILE`:" is `{ save, content }`.
 * - A block after "`FILE` says:" is `{ quote, content }`.
 */
export function stepsOf(page) {
  const parts = new MarkdownIt().parse(page, {}).filter(({ type }) => type === "fence" || type === "inline");
  const proseAt = (at) => (parts[at]?.type === "inline" ? parts[at].content.replace(/\s+/g, " ") : "");
  return parts.flatMap(({ type, info, content, map }, at) => {
    if (type !== "fence" || info.endsWith(" not-run")) return [];
    if (info === "text" && parts[at - 1]?.info === "sh") return [];
    if (info === "sh") {
      const shown = parts[at + 1]?.info === "text" ? parts[at + 1].content : undefined;
      const [, code = 0] = /exits with (\d+)/.exec(proseAt(at + (shown === undefined ? 1 : 2))) ?? [];
      return { commands: content, shown, code: Number(code) };
    }
    const [, save, quote] = /(?:Save this as `([^`]+)`|`([^`]+)` says):$/.exec(proseAt(at - 1)) ?? [];
    if (save) return { save, content };
    if (quote) return { quote, content };
    throw new Error(`nothing would test the block at line ${map[0] + 1}`);
  });
}

/**
 * Whether a command printed what a page shows. A line of `...` stands for any lines, the matches of `varying` stand
 * for each other, and the width of columns is ignored.
 */
export function showsOutput(shown, printed, varying) {
  const linesOf = (text) =>
    varying
      .reduce((masked, pattern) => masked.replaceAll(pattern, "#"), text)
      .split("\n")
      .map((line) => line.trim().replace(/ +/g, " "))
      .filter((line) => line !== "");
  const pattern = linesOf(shown).map((line) =>
    line === "..." ? "(?:.*\n)*" : `${line.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}\n`,
  );
  return new RegExp(`^${pattern.join("")}$`).test(`${linesOf(printed).join("\n")}\n`);
}
