import { expect, test } from "vitest";
import { terminalSizes } from "./terminal-sizes.ts";

test.each([
  ["kubectl's form", ['{"Width":80,"Height":24}\n'], ["80x24"]],
  ["client-node's form, cut up", ['{"height":2', '4,"width":80}'], ["80x24"]],
  ["the last of several", ['{"Width":1,"Height":1}{"Width":2,"Height":3}'], ["2x3"]],
  ["nothing that a terminal cannot be", ['{"Width":70000,"Height":1}', '{"Width":-1,"Height":1}', "}}"], []],
])("reads %s", async (_name, chunks, wanted) => {
  const sizes = [];
  for await (const { columns, rows } of terminalSizes(chunks.map((text) => Buffer.from(text)))) {
    sizes.push(`${columns}x${rows}`);
  }
  expect(sizes).toEqual(wanted);
});
