// Plain text for terminals and reports.

/** Control characters, and the marks that reverse the direction of text. */
const UNSAFE = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** Escapes the characters that a terminal would obey, so that users' text stays text. */
export const printable = (text: string): string =>
  text.replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** Pads the cells so that the columns line up. */
export function formatTable(rows: readonly (readonly string[])[]): string {
  const widthOf = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const widths = (rows[0] ?? []).map((_, column) => widthOf(column));
  const format = (row: readonly string[]): string =>
    row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("   ");
  return rows.map((row) => format(row).trimEnd()).join("\n");
}

/** Joins lines, so that a user's text cannot pose as a line of its own. */
export const oneLine = (text: string): string => text.replace(/\s*[\n\t]\s*/g, " ").trim();

/** The lines of a table whose cells may hold users' text. */
export const tableLines = (rows: readonly (readonly string[])[]): string[] =>
  formatTable(rows.map((row) => row.map((cell) => printable(oneLine(cell))))).split("\n");
