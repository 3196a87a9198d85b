/** Where a command's text goes. Packages are given one, and never write to the terminal themselves. */
export interface Output {
  /** Writes a line of the command's result. */
  readonly print: (text: string) => void;
  /** Writes a line of progress or advice, which stays out of a result that is piped on. */
  readonly remark: (text: string) => void;
  /** Redraws one line in place; empty text clears it. Absent where a line cannot be redrawn. */
  readonly showProgress?: (text: string) => void;
}
