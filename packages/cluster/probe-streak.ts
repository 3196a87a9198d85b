/** Results in a row of one probe that were alike. */
export interface ProbeStreak {
  readonly runId: string;
  readonly container: string;
  readonly kind: "startup" | "readiness" | "liveness";
  readonly result: "success" | "failure" | "error";
  /** Of the latest. */
  readonly message: string;
  readonly fromMs: number;
  readonly toMs: number;
  readonly count: number;
}
