import { encode, RpcCode, RpcError, type MethodDescription } from "#transport/rpc";
import { MessageQueue } from "./message-queue.ts";
import type { SimulatedProcess } from "./process.ts";

/**
 * An RPC between two simulated processes. Messages are encoded as on the wire, so the ends share no object,
 * and each arrives on a later turn of its receiver, so a paused receiver hears nothing.
 */
export class MemoryCall {
  readonly requests = new MessageQueue<unknown>();
  readonly responses = new MessageQueue<unknown>();
  /** Aborts when the server's end learns that the call is over. */
  readonly serverEnded = new AbortController();
  private server: SimulatedProcess | undefined;
  /** Requests that were sent while the call waited for its server. */
  private readonly unsent: Buffer[] = [];
  private readonly endListeners: (() => void)[] = [];
  private isOver = false;

  constructor(
    readonly method: MethodDescription,
    readonly token: string,
    private readonly client: SimulatedProcess,
  ) {}

  connectTo(server: SimulatedProcess): void {
    this.server = server;
    for (const bytes of this.unsent.splice(0)) this.deliverRequest(server, bytes);
  }

  sendRequest(message: unknown): void {
    if (this.isOver) return;
    const bytes = encode(this.method.request, message as never);
    if (this.server) this.deliverRequest(this.server, bytes);
    else this.unsent.push(bytes);
  }

  sendResponse(message: unknown): void {
    if (this.isOver) return;
    const bytes = encode(this.method.response, message as never);
    this.client.clock.nextTurn(() => this.responses.push(this.method.response.decode(bytes)));
  }

  cancel(): void {
    this.end(new RpcError(RpcCode.CANCELLED, "Cancelled on client"));
  }

  /** Ends the call at both ends, after the messages that are on their way. */
  end(error?: RpcError): void {
    if (this.isOver) return;
    this.isOver = true;
    this.client.clock.nextTurn(() => this.responses.end(error));
    this.server?.clock.nextTurn(() => {
      this.serverEnded.abort();
      this.requests.end();
    });
    for (const listener of this.endListeners) listener();
  }

  onEnd(listener: () => void): void {
    if (this.isOver) listener();
    else this.endListeners.push(listener);
  }

  get hasEnded(): boolean {
    return this.isOver;
  }

  private deliverRequest(server: SimulatedProcess, bytes: Buffer): void {
    server.clock.nextTurn(() => this.requests.push(this.method.request.decode(bytes)));
  }
}
