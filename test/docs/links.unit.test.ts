// Holds the manual together: no dead link, and no page that the index leaves out.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, statSync } from "node:fs";
import { join, posix } from "node:path";
import GithubSlugger from "github-slugger";
import MarkdownIt from "markdown-it";
import { expect, test } from "vitest";
import { PROJECT } from "../support/programs.ts";

const INDEX = "docs/README.md";
/** A page as source files name it. Another project's page is followed by " in OWNER/REPOSITORY". */
const PAGE_MENTION = /(?<![\w/-])(?:\.\.\/)*(docs\/[\w/-]+\.md(?:#[\w-]+)?)( in [\w-]+\/[\w-]+)?/g;

const markdown = new MarkdownIt({ html: true });
const read = (file) => readFileSync(join(PROJECT, file), "utf8");

/** Gives the anchors of a page's headings, and the relative addresses of its links and images. */
function parsePage(text) {
  const anchors = new Set();
  const links = [];
  const tokens = markdown.parse(text, {});
  const slugger = new GithubSlugger();
  for (const [index, { type, children }] of tokens.entries()) {
    if (type !== "inline") continue;
    if (tokens[index - 1].type === "heading_open") {
      const words = children.filter((child) => child.type === "text" || child.type === "code_inline");
      anchors.add(slugger.slug(words.map(({ content }) => content).join("")));
    }
    links.push(...children.flatMap((child) => child.attrGet("href") ?? child.attrGet("src") ?? []));
  }
  return { anchors, links: links.filter((link) => !URL.canParse(link)).map(decodeURI) };
}

const files = execFileSync("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
  cwd: PROJECT,
  encoding: "utf8",
})
  .split("\0")
  .filter((file) => statSync(join(PROJECT, file), { throwIfNoEntry: false })?.isFile());
const pages = new Map(
  files.filter((file) => file.endsWith(".md")).map((file) => [file, parsePage(read(file))]),
);

/** Where a link on a page leads, as a path from the top of the project with any anchor. */
const targetOf = (page, link) => (link.startsWith("#") ? page + link : posix.join(posix.dirname(page), link));

function isDead(target) {
  const [path, anchor] = target.split("#");
  if (anchor && pages.has(path)) return !pages.get(path).anchors.has(anchor);
  return !existsSync(join(PROJECT, path));
}

test("a page is read as GitHub reads it", () => {
  const { anchors, links } = parsePage(
    [
      "# The host's `env`, or not?",
      "## Limits",
      "## Limits",
      "```sh\n# no heading, and [no link](code.md)\n```",
      "[a](a.md#b) ![c](c.png) [d](https://example.com/d.md) `[e](e.md)`",
    ].join("\n\n"),
  );
  expect([...anchors]).toEqual(["the-hosts-env-or-not", "limits", "limits-1"]);
  expect(links).toEqual(["a.md#b", "c.png"]);
});

test("every relative link leads to a file, and every anchor to a heading", () => {
  const dead = [...pages].flatMap(([page, { links }]) =>
    links.filter((link) => isDead(targetOf(page, link))).map((link) => `${page}: ${link}`),
  );
  expect(dead).toEqual([]);
});

test("the README leads to every tutorial", () => {
  const tutorials = [...pages.keys()].filter((page) => page.startsWith("docs/tutorials/"));
  expect(tutorials).not.toEqual([]);
  expect(pages.get("README.md").links).toEqual(expect.arrayContaining(tutorials));
});

test("every page that a source file names exists", () => {
  const mentions = files
    .filter((file) => !pages.has(file))
    .flatMap((file) =>
      [...read(file).matchAll(PAGE_MENTION)].flatMap(([, target, otherProject]) =>
        otherProject ? [] : [{ file, target }],
      ),
    );
  expect(mentions).not.toEqual([]);
  expect(mentions.filter(({ target }) => isDead(target))).toEqual([]);
});

test("the index lists every page", () => {
  const listed = new Set(pages.get(INDEX).links.map((link) => targetOf(INDEX, link).split("#")[0]));
  const manual = [...pages.keys()].filter((page) => page.startsWith("docs/") && page !== INDEX);
  expect(manual.filter((page) => !listed.has(page))).toEqual([]);
});
