import type { ServerResponse } from "node:http";
import type { Clock, Timer } from "#base/clock";
import { UserError } from "#base/errors";
import { realMs, realSeconds } from "#base/time";
import type { PageModel } from "../model/page-model.ts";
import type { Update } from "../protocol.ts";

const MAX_VIEWERS = 32;
/** A page this far behind is dropped. It comes back, and starts from a snapshot. */
const MAX_UNSENT_BYTES = 16 * 2 ** 20;
const MIN_GATHERING_MS = 50;
/** Silence tells a page that this process is frozen. */
const HEARTBEAT = realSeconds(2);

/** The open pages. Each gets a snapshot, and then what changes, one JSON value a line. */
export class UpdateStream {
  onUpdate: (update: Update) => void = () => {};
  private readonly pages = new Set<ServerResponse>();
  private flushTimer: Timer | undefined;
  private flushDelayMs = MIN_GATHERING_MS;

  constructor(
    private readonly model: PageModel,
    private readonly clock: Clock,
  ) {
    model.onChange = () => (this.flushTimer ??= clock.after(realMs(this.flushDelayMs), () => this.flush()));
  }

  get pageCount(): number {
    return this.pages.size;
  }

  addPage(response: ServerResponse): void {
    if (this.pageCount >= MAX_VIEWERS)
      throw new UserError(`at most ${MAX_VIEWERS} pages can be open at once`);
    this.flush();
    response
      .writeHead(200, { "content-type": "application/x-ndjson" })
      .write(`${JSON.stringify(this.model.snapshot())}\n`);
    const heartbeat = this.clock.every(HEARTBEAT, () => response.write("{}\n"));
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
    for (const viewer of this.pages) {
      if (viewer.writableLength > MAX_UNSENT_BYTES) viewer.destroy();
      else viewer.write(line);
    }
    // A large, busy cluster is told of less often, so that this takes a tenth of a core at most.
    this.flushDelayMs = Math.max(MIN_GATHERING_MS, 10 * (this.clock.monotonicMs() - startedMs));
  }
}
