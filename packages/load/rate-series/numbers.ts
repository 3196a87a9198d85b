// Numbers as spreadsheets write them, with either decimal mark and with thousands set apart.
import type { Cell, SeriesFile } from "./series-file.ts";

export type DecimalMark = "." | ",";

/** Whole digits, bare or in groups of three, then any fraction and exponent. */
const formWith = (separators: string, mark: string): RegExp =>
  new RegExp(
    String.raw`^\+?(?=${mark}?\d)(\d*|[1-9]\d{0,2}(?:[${separators}]\d{3})+)(?:${mark}(\d*))?(e[+-]?\d+)?$`,
    "i",
  );

const FORMS = { ".": formWith(", '’", "\\."), ",": formWith(". '’", ",") };

function valueWith(mark: DecimalMark, text: string): number | undefined {
  const [, whole, fraction = "", exponent = ""] = FORMS[mark].exec(text) ?? [];
  return whole === undefined ? undefined : Number(`0${whole.replace(/\D/g, "")}.${fraction}${exponent}`);
}

const marksFitting = (text: string): DecimalMark[] =>
  ([".", ","] as const).filter((mark) => valueWith(mark, text) !== undefined);

export const isNumber = (text: string): boolean => marksFitting(text).length > 0;

/**
 * Reads the numbers of one column. `1,500` and `1.500` each have two readings, and the column's other numbers may
 * show which is meant. Failing that, a point is a decimal one unless the file may have decimal commas.
 */
export function numberReader(
  column: readonly string[],
  mayHaveDecimalCommas: boolean,
  seriesFile: SeriesFile,
): (cell: Cell) => number | undefined {
  const proven = new Set(column.map(marksFitting).flatMap((marks) => (marks.length === 1 ? marks : [])));
  return (cell) => {
    const { text } = cell;
    const withPoint = valueWith(".", text);
    const withComma = valueWith(",", text);
    if (withPoint === undefined || withComma === undefined || withPoint === withComma)
      return withPoint ?? withComma;
    if (proven.size === 1) return proven.has(".") ? withPoint : withComma;
    if (proven.size === 0 && text.includes(".") && !mayHaveDecimalCommas) return withPoint;
    const small = Math.min(withPoint, withComma);
    const large = Math.max(withPoint, withComma);
    throw seriesFile.refusal(cell, `${text} can be read two ways; write ${large} or ${small.toFixed(4)}`);
  };
}
