// The pipes that carry a program's input and output.
import type { Socket } from "node:net";

/** The end of a pipe that a child process is given. */
export interface ChildEnd {
  /** The descriptor or socket, in the form that `spawn` takes. */
  readonly stdio: number | Socket;
  /** Closes the runtime's copy. Call it once the child has its own. */
  readonly close: () => void;
}

export interface Pipe {
  readonly reader: Socket;
  readonly childEnd: ChildEnd;
}

export interface InputPipe {
  readonly writer: Socket;
  readonly childEnd: ChildEnd;
}

export interface Pipes {
  open(): Promise<Pipe>;
  openInput(): Promise<InputPipe>;
  /** Prepares pipes in the background, so that the next `open` need not wait. A failure is left for `open` to report. */
  preallocate(): void;
}
