// The messages between the container runtime and its two helper processes.

/** Asks `pod-dialer` to connect to a port on the pod's localhost. */
export interface DialRequest {
  readonly id: number;
  readonly port: number;
}

/** The reply of `pod-dialer`. It comes with the connected socket, or says why there is none. */
export interface DialReply {
  readonly id: number;
  readonly errno?: string;
}

/** Gives `terminal` a size. The first such message opens the terminal, and later ones resize it. */
export interface TerminalRequest {
  readonly columns: number;
  readonly rows: number;
}

/** The one reply of `terminal`, which keeps a device that it opened itself open until it is sent "release". */
export interface TerminalReply {
  readonly device: string;
}
