import type { WebSocket } from "ws";
import type { Clock, Timer } from "#base/clock";
import { realMs, realSeconds } from "#base/time";
import type { PageModel } from "../model/page-model.ts";
import { MAX_PAGES, TOO_MANY_PAGES, type ServerMessage, type Update } from "../protocol.ts";

/** A page that falls this far behind is disconnected. It reconnects, and starts from a snapshot. */
const MAX_UNSENT_BYTES = 16 * 2 ** 20;
const MIN_FLUSH_DELAY_MS = 50;
/** The period of empty updates, whose absence tells a page that this process is frozen. */
const HEARTBEAT_PERIOD = realSeconds(2);

/** Sends each open page a snapshot of the model and then its changes. */
export class UpdateStream {
  onUpdate: (update: Update) => void = () => {};
  /** Called before a new page gets its snapshot. */
  onNewPage = (): void => {};
  private readonly pages = new Set<WebSocket>();
  private flushTimer: Timer | undefined;
  private flushDelayMs = MIN_FLUSH_DELAY_MS;

  constructor(
    private readonly model: PageModel,
    private readonly clock: Clock,
  ) {
    model.onChange = () => {
      this.flushTimer ??= clock.after(realMs(this.flushDelayMs), () => this.flush());
    };
  }

  get pageCount(): number {
    return this.pages.size;
  }

  /** Gives false, and closes the socket, if it is one too many. */
  addPage(socket: WebSocket): boolean {
    if (this.pageCount >= MAX_PAGES) {
      socket.close(TOO_MANY_PAGES);
      return false;
    }
    this.flush();
    this.pages.add(socket);
    this.onNewPage();
    this.flush(socket);
    socket.send(this.messageOf(this.model.snapshot()));
    const heartbeat = this.clock.every(HEARTBEAT_PERIOD, () => socket.send(this.messageOf({})));
    socket.on("close", () => {
      heartbeat.cancel();
      this.pages.delete(socket);
    });
    return true;
  }

  private messageOf(update: Update): string {
    return JSON.stringify({ type: "update", atMs: this.clock.monotonicMs(), update } satisfies ServerMessage);
  }

  /** Sends the changes to every page but one that has yet to get its snapshot. */
  private flush(newcomer?: WebSocket): void {
    this.flushTimer?.cancel();
    this.flushTimer = undefined;
    const startedMs = this.clock.monotonicMs();
    const update = this.model.changes();
    if (!update) return;
    this.onUpdate(update);
    const message = this.messageOf(update);
    for (const page of this.pages) {
      if (page.bufferedAmount > MAX_UNSENT_BYTES) page.terminate();
      else if (page !== newcomer) page.send(message);
    }
    // Updates of a large, busy cluster are sent less often, so that they take at most a tenth of a core.
    this.flushDelayMs = Math.max(MIN_FLUSH_DELAY_MS, 10 * (this.clock.monotonicMs() - startedMs));
  }
}
