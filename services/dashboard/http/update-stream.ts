import type { ServerResponse } from "node:http";
import type { Clock, Timer } from "#base/clock";
import { UserError } from "#base/errors";
import { realMs, realSeconds } from "#base/time";
import type { PageModel } from "../model/page-model.ts";
import type { Update } from "../protocol.ts";

const MAX_PAGES = 32;
/** A page that falls this far behind is disconnected. It reconnects, and starts from a snapshot. */
const MAX_UNSENT_BYTES = 16 * 2 ** 20;
const MIN_FLUSH_DELAY_MS = 50;
/** The period of empty updates, whose absence tells a page that this process is frozen. */
const HEARTBEAT_PERIOD = realSeconds(2);

/** Sends each open page a snapshot of the model and then its changes, as one JSON value on each line. */
export class UpdateStream {
  onUpdate: (update: Update) => void = () => {};
  private readonly pages = new Set<ServerResponse>();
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

  addPage(response: ServerResponse): void {
    if (this.pageCount >= MAX_PAGES) throw new UserError(`at most ${MAX_PAGES} pages can be open at once`);
    this.flush();
    response
      .writeHead(200, { "content-type": "application/x-ndjson" })
      .write(`${JSON.stringify(this.model.snapshot())}\n`);
    const heartbeat = this.clock.every(HEARTBEAT_PERIOD, () => response.write("{}\n"));
    this.pages.add(response);
    response.on("close", () => {
      heartbeat.cancel();
      this.pages.delete(response);
    });
  }

  private flush(): void {
    this.flushTimer?.cancel();
    this.flushTimer = undefined;
    const startedMs = this.clock.monotonicMs();
    const update = this.model.changes();
    if (!update) return;
    this.onUpdate(update);
    const line = `${JSON.stringify(update)}\n`;
    for (const page of this.pages) {
      if (page.writableLength > MAX_UNSENT_BYTES) page.destroy();
      else page.write(line);
    }
    // Updates of a large, busy cluster are sent less often, so that they take at most a tenth of a core.
    this.flushDelayMs = Math.max(MIN_FLUSH_DELAY_MS, 10 * (this.clock.monotonicMs() - startedMs));
  }
}
