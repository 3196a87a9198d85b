import { UserError } from "#base/errors";

/** The text of one cell, and the line that it is on. */
export interface Cell {
  readonly line: number;
  readonly text: string;
}

/** The CSV file that is being read. Builds errors that name its lines, and collects remarks on what was assumed. */
export class SeriesFile {
  readonly remarks: string[] = [];

  constructor(private readonly file: string) {}

  refusal(at: Pick<Cell, "line"> | undefined, problem: string): UserError {
    return new UserError(this.located(at, problem));
  }

  remark(at: Pick<Cell, "line"> | undefined, text: string): void {
    this.remarks.push(this.located(at, text));
  }

  private located(at: Pick<Cell, "line"> | undefined, text: string): string {
    return `${this.file}${at ? `:${at.line}` : ""}: ${text}`;
  }
}
