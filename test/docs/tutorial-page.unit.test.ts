import { expect, test } from "vitest";
import { showsOutput, stepsOf, TUTORIALS, tutorialText } from "./tutorial-page.ts";

const block = (info, content) => `\`\`\`${info}\n${content}\n\`\`\``;

test("a page gives its files, commands, output and exit codes", () => {
  const page = [
    ...["Save this as\n`a.yaml`:", block("yaml", "a: 1"), "`b.yaml` says:", block("yaml", "b: 2")],
    ...[block("sh", "one"), block("text", "no"), "It exits with 1.", block("sh not-run", "two")],
    block("sh", "three"),
  ];
  expect(stepsOf(page.join("\n\n"))).toEqual([
    { save: "a.yaml", content: "a: 1\n" },
    { quote: "b.yaml", content: "b: 2\n" },
    { commands: "one\n", shown: "no\n", code: 1 },
    { commands: "three\n", code: 0 },
  ]);
});

test("output that follows no command is refused", () => {
  expect(() => stepsOf(`It prints:\n\n${block("text", "PASS")}`)).toThrow("line 3");
});

test.each([
  ["took 2s\nweb   pass\n3 pods", true],
  ["...\nweb pass\n...", true],
  ["took 2s\n...\n3 pods", true],
  ["took 2s\nweb fail\n3 pods", false],
  ["took 2s\nweb pass\n4 pods", false],
  ["took 2s\n3 pods", false],
  ["web pass\n...", false],
  ["...\nweb pass", false],
  ["...\n3 pods\n...\nweb pass\n...", false],
  ["...\nweb p.ss\n...", false],
])("%j shows the output: %s", (shown, isShown) => {
  expect(showsOutput(shown, "took 17s\n\nweb  pass\n3 pods\n", [/\d+s/g])).toBe(isShown);
});

test.each(TUTORIALS)("every block of %s is tested, and it shows output", (name) => {
  expect(stepsOf(tutorialText(name)).some(({ shown }) => shown)).toBe(true);
});
