// Who calls whom, as the proxy and the Ingress controller see it. The live page draws its map from this.

/** The two ends of a TCP connection that the proxy has seen, or of a request that the Ingress controller has served. */
export interface Call {
  /** For a connection, the client's address. For a request, the object whose rule it met, as `Kind/namespace/name`. */
  readonly from: string;
  /** For a connection, the address that was called. For a request, the Service's key, or "" if no rule gave one. */
  readonly to: string;
  /** The address of the pod that it was sent to, if there was one. */
  readonly podIp?: string;
}

export interface CallCount extends Call {
  /** The number of new connections, or of answered requests. */
  readonly count: number;
  /** The number that failed, by their cause in packages/load/causes.ts. */
  readonly failures: Readonly<Record<string, number>>;
  /** The number of connections that are open now. */
  readonly open: number;
}

/** The calls since the previous report. */
export interface CallReport {
  /** The time that the counts cover. It is 0 in the first report after a pause, which has only the open connections. */
  readonly overMs: number;
  readonly calls: readonly CallCount[];
}
