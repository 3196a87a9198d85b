// Sockets made directly of the libuv handles that lie beneath `node:net`. Node's streams would make each new connection
// cost four times the CPU, and the process a third more memory. This is the only file that uses Node's internals, and
// it keeps to the few that are the same from Node 20 to Node 26.
import { writeSync } from "node:fs";
import type { Socket, SocketConstructorOpts } from "node:net";
import { getSystemErrorMap } from "node:util";
import { errnoOf } from "#base/errors";
import { BACKLOG } from "../shared/listen.ts";

/** A method that gives a number gives 0, or else a negative errno. */
interface Handle {
  readonly fd: number;
  onread: (memory: ArrayBuffer | undefined) => void;
  onconnection: (errno: number, accepted: Handle | undefined) => void;
  open(fd: number): number;
  bind(host: string, port: number, flags: number): number;
  bind6(host: string, port: number, flags: number): number;
  listen(backlog: number): number;
  readStart(): number;
  readStop(): number;
  close(): void;
}

type HandleClass = new (type: number) => Handle;

interface Bindings {
  tcp_wrap: { TCP: HandleClass; constants: { SERVER: number } };
  pipe_wrap: { Pipe: HandleClass; constants: { SOCKET: number } };
  /** The size and the place of a read are passed in `streamBaseState`, at these two indexes. */
  stream_wrap: { streamBaseState: Int32Array; kReadBytesOrError: number; kArrayBufferOffset: number };
}

const internals = process as unknown as { binding<Name extends keyof Bindings>(name: Name): Bindings[Name] };
const { streamBaseState, kReadBytesOrError, kArrayBufferOffset } = internals.binding("stream_wrap");

/** How soon to write again to a peer whose buffer was full. */
const WRITE_RETRY_MS = 10;

export interface SocketListener {
  onData(chunk: Buffer): void;
  /** Called once, whichever side ends the connection, and even if it has become a `net.Socket`. */
  onClose(): void;
}

/** A connection that closes as soon as its peer has ended. */
export class RawSocket {
  /** Undefined once it has been closed or given away. */
  private handle?: Handle;
  private unsent?: Buffer;
  private isPaused = false;
  private isEnding = false;

  constructor(
    handle: Handle,
    private readonly listener: SocketListener,
  ) {
    this.handle = handle;
    handle.onread = (memory) => {
      const size = streamBaseState[kReadBytesOrError] ?? 0;
      if (size < 0) this.destroy();
      else if (memory && size > 0)
        listener.onData(Buffer.from(memory, streamBaseState[kArrayBufferOffset], size));
    };
    handle.readStart();
  }

  /** Opens a Unix socket that the process has inherited. */
  static inherited(fd: number, listener: SocketListener): RawSocket {
    const { Pipe, constants } = internals.binding("pipe_wrap");
    const handle = new Pipe(constants.SOCKET);
    const errno = handle.open(fd);
    if (errno !== 0) throw systemError("open", errno, `descriptor ${fd}`);
    return new RawSocket(handle, listener);
  }

  /** Sends text. While the peer's buffer is full, nothing more is read, so a peer that never reads uses no memory up. */
  write(text: string): void {
    const bytes = Buffer.from(text);
    if (this.unsent) this.unsent = Buffer.concat([this.unsent, bytes]);
    else this.send(bytes);
  }

  /** Reads nothing more. */
  pause(): void {
    this.isPaused = true;
    this.handle?.readStop();
  }

  /** Closes the connection once all has been sent. */
  end(): void {
    this.isEnding = true;
    if (!this.unsent) this.destroy();
  }

  /** Gives the connection to a `net.Socket`, with these bytes still to be read. Undefined if it has closed. */
  toNetSocket(unread: Buffer): Socket | undefined {
    const { handle, unsent, listener } = this;
    if (!handle) return undefined;
    this.pause();
    this.handle = undefined;
    const options = { handle, allowHalfOpen: true } as SocketConstructorOpts;
    const socket = new (process.getBuiltinModule("node:net").Socket)(options);
    socket.setNoDelay().once("close", () => listener.onClose());
    socket.unshift(unread);
    if (unsent) socket.write(unsent);
    return socket;
  }

  private send(bytes: Buffer): void {
    if (!this.handle) return;
    let sent = 0;
    try {
      sent = writeSync(this.handle.fd, bytes);
    } catch (error) {
      if (errnoOf(error) !== "EAGAIN") return this.destroy();
    }
    if (sent === bytes.length) return;
    this.unsent = bytes.subarray(sent);
    this.handle.readStop();
    setTimeout(() => this.sendAgain(), WRITE_RETRY_MS);
  }

  private sendAgain(): void {
    const { unsent } = this;
    this.unsent = undefined;
    if (unsent) this.send(unsent);
    if (this.unsent) return;
    if (this.isEnding) this.destroy();
    else if (!this.isPaused) this.handle?.readStart();
  }

  private destroy(): void {
    if (!this.handle) return;
    this.handle.close();
    this.handle = undefined;
    this.listener.onClose();
  }
}

/** An error in the words of `node:net`. */
function systemError(call: string, errno: number, subject: string): Error {
  const [code, meaning] = getSystemErrorMap().get(errno) ?? ["UNKNOWN", "unknown error"];
  return Object.assign(new Error(`${call} ${code}: ${meaning} ${subject}`), { code });
}

/** Makes the socket of a connection that has been accepted. */
export type Accept = (listener: SocketListener) => RawSocket;

/** Listens on a TCP port, or throws. With no host, it listens on every address, IPv6 ones included. */
export function listenRaw(
  { host, port }: { readonly host?: string; readonly port: number },
  onConnection: (accept: Accept) => void,
): { close(): void } {
  const { TCP, constants } = internals.binding("tcp_wrap");
  let handle = new TCP(constants.SERVER);
  const hasIpv6 = host === undefined && handle.bind6("::", port, 0) === 0;
  const address = hasIpv6 ? "::" : (host ?? "0.0.0.0");
  if (!hasIpv6) {
    handle.close();
    handle = new TCP(constants.SERVER);
  }
  handle.onconnection = (_errno, accepted) => {
    if (accepted) onConnection((listener) => new RawSocket(accepted, listener));
  };
  const errno = (hasIpv6 ? 0 : handle.bind(address, port, 0)) || handle.listen(BACKLOG);
  if (errno === 0) return handle;
  handle.close();
  throw systemError("listen", errno, `${address}:${port}`);
}
