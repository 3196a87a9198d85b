// The fixed values of the record's format.

export const RECORD_FORMAT = 1;
export const RECORD_FILE = "run.json";

/** The states of a recorded pod. A pod is `starting` until it is first ready, and again after each restart. */
export const POD_STATES = [
  "pending",
  "starting",
  "ready",
  "unready",
  "backing-off",
  "terminating",
  "succeeded",
  "failed",
  "gone",
] as const;
