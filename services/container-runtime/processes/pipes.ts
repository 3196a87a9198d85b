// What carries a program's input and output.
import type { Socket } from "node:net";

/** The end of a pipe that a child process is given. */
export interface ChildEnd {
  /** As `spawn` takes it. */
  readonly stdio: number | Socket;
  /** Call it once the child has its copy. */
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
  /** Spares the next `open` any wait. That meets a failure again, and reports it. */
  preallocate(): void;
}
