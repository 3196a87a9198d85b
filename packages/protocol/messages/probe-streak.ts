export type ProbeKind = "startup" | "readiness" | "liveness";

/** Results in a row of one probe that were alike. */
export interface ProbeStreak {
  readonly runId: string;
  readonly container: string;
  readonly kind: ProbeKind;
  readonly result: "success" | "failure" | "error";
  /** Of the latest. */
  readonly message: string;
  readonly fromMs: number;
  readonly toMs: number;
  readonly count: number;
}
