export type ProbeKind = "startup" | "readiness" | "liveness";

/** A run of consecutive results of one probe that were alike. */
export interface ProbeStreak {
  readonly runId: string;
  readonly container: string;
  readonly kind: ProbeKind;
  readonly result: "success" | "failure" | "error";
  /** The message of the latest result. */
  readonly message: string;
  readonly fromMs: number;
  readonly toMs: number;
  readonly count: number;
}
