// What the container runtime and its two helper processes say to each other.

/** To `pod-dialer`. */
export interface DialRequest {
  readonly id: number;
  readonly port: number;
}

/** From `pod-dialer`: with the connected socket, or with why there is none. */
export interface DialReply {
  readonly id: number;
  readonly errno?: string;
}

/** To `terminal`: the first opens it, and the others resize it. */
export interface TerminalRequest {
  readonly columns: number;
  readonly rows: number;
}

/** From `terminal`, once. It keeps the device open until it is sent "release". */
export interface TerminalReply {
  readonly device: string;
}
