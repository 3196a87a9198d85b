import { RpcCode, RpcError, type MethodDescription } from "#transport/rpc";
import { asReceived } from "./deliveries.ts";
import { MessageQueue } from "#transport/message-queue";
import type { SimulatedProcess } from "./process.ts";

const CALL_ENDED = new DOMException("The call has ended", "AbortError");

/**
 * An RPC between two simulated processes. Each message arrives on a later turn of its receiver, so a paused receiver hears nothing.
 */
export class MemoryCall {
  readonly requests = new MessageQueue<unknown>();
  readonly responses = new MessageQueue<unknown>();
  /** It is made only if the server asks for it, as it costs more than the rest of a short call. */
  private serverEnded: AbortController | undefined;
  private hasServerEnded = false;
  private server: SimulatedProcess | undefined;
  /** Requests that were sent while the call waited for its server. */
  private readonly unsent: unknown[] = [];
  private readonly endListeners: (() => void)[] = [];
  private isOver = false;

  constructor(
    readonly method: MethodDescription,
    readonly token: string,
    private readonly client: SimulatedProcess,
  ) {}

  connectTo(server: SimulatedProcess): void {
    this.server = server;
    for (const request of this.unsent.splice(0)) this.deliverRequest(server, request);
  }

  sendRequest(message: unknown): void {
    if (this.isOver) return;
    const request = asReceived(this.method.request, message);
    if (this.server) this.deliverRequest(this.server, request);
    else this.unsent.push(request);
  }

  sendResponse(message: unknown): void {
    if (this.isOver) return;
    const response = asReceived(this.method.response, message);
    this.client.clock.nextTurn(() => this.responses.push(response));
  }

  cancel(): void {
    if (!this.isOver) this.end(new RpcError(RpcCode.CANCELLED, "Cancelled on client"));
  }

  /** Ends the call at both ends, after the messages that are on their way. */
  end(error?: RpcError): void {
    if (this.isOver) return;
    this.isOver = true;
    this.client.clock.nextTurn(() => this.responses.end(error));
    this.server?.clock.nextTurn(() => {
      this.hasServerEnded = true;
      this.serverEnded?.abort(CALL_ENDED);
      this.requests.end();
    });
    for (const listener of this.endListeners) listener();
  }

  onEnd(listener: () => void): void {
    if (this.isOver) listener();
    else this.endListeners.push(listener);
  }

  /** Aborts when the server's end learns that the call is over. */
  get serverSignal(): AbortSignal {
    this.serverEnded ??= new AbortController();
    if (this.hasServerEnded) this.serverEnded.abort(CALL_ENDED);
    return this.serverEnded.signal;
  }

  get hasEnded(): boolean {
    return this.isOver;
  }

  private deliverRequest(server: SimulatedProcess, request: unknown): void {
    server.clock.nextTurn(() => this.requests.push(request));
  }
}
