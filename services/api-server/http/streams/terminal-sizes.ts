import type { TerminalSizeInit } from "#proto/node";

const MAX_PENDING_CHARACTERS = 256;

function dimension(json: string, name: string): number | undefined {
  const digits = new RegExp(`"${name}"\\s*:\\s*(\\d{1,5})\\s*[,}]`, "i").exec(json)?.[1];
  return digits !== undefined && Number(digits) <= 0xffff ? Number(digits) : undefined;
}

/** Reads objects like `{"Width":80,"Height":24}`, however they are split into chunks, and skips anything else. */
export async function* terminalSizes(input: AsyncIterable<Buffer>): AsyncIterable<TerminalSizeInit> {
  let pending = "";
  for await (const data of input) {
    const objects = (pending + data.toString("latin1")).split("}");
    pending = objects.pop()?.slice(-MAX_PENDING_CHARACTERS) ?? "";
    // Of several that wait, only the last still matters.
    const json = `${objects.at(-1)?.slice(-MAX_PENDING_CHARACTERS) ?? ""}}`;
    const columns = dimension(json, "width");
    const rows = dimension(json, "height");
    if (columns !== undefined && rows !== undefined) yield { columns, rows };
  }
}
