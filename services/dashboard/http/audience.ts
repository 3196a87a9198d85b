import type { ServerResponse } from "node:http";
import type { Clock, Timer } from "#base/clock";
import { UserError } from "#base/errors";
import { realMs, realSeconds } from "#base/time";
import type { Board } from "../model/board.ts";
import type { Update } from "../protocol.ts";

const MAX_VIEWERS = 32;
/** A page this far behind is dropped. It comes back, and starts from a snapshot. */
const MAX_UNSENT_BYTES = 16 * 2 ** 20;
const MIN_GATHERING_MS = 50;
/** Silence tells a page that this process is frozen. */
const HEARTBEAT = realSeconds(2);

/** The open pages. Each gets a snapshot, and then what changes, one JSON value a line. */
export class Audience {
  onUpdate: (update: Update) => void = () => {};
  private readonly viewers = new Set<ServerResponse>();
  private gathering: Timer | undefined;
  private gatheringMs = MIN_GATHERING_MS;

  constructor(
    private readonly board: Board,
    private readonly clock: Clock,
  ) {
    board.onChange = () => (this.gathering ??= clock.after(realMs(this.gatheringMs), () => this.flush()));
  }

  get size(): number {
    return this.viewers.size;
  }

  admit(response: ServerResponse): void {
    if (this.size >= MAX_VIEWERS) throw new UserError(`at most ${MAX_VIEWERS} pages can be open at once`);
    this.flush();
    response
      .writeHead(200, { "content-type": "application/x-ndjson" })
      .write(`${JSON.stringify(this.board.snapshot())}\n`);
    const heartbeat = this.clock.every(HEARTBEAT, () => response.write("{}\n"));
    this.viewers.add(response);
    response.on("close", () => {
      heartbeat.cancel();
      this.viewers.delete(response);
    });
  }

  private flush(): void {
    this.gathering?.cancel();
    this.gathering = undefined;
    const startedMs = this.clock.monotonicMs();
    const update = this.board.changes();
    if (!update) return;
    this.onUpdate(update);
    const line = `${JSON.stringify(update)}\n`;
    for (const viewer of this.viewers) {
      if (viewer.writableLength > MAX_UNSENT_BYTES) viewer.destroy();
      else viewer.write(line);
    }
    // A large, busy cluster is told of less often, so that this takes a tenth of a core at most.
    this.gatheringMs = Math.max(MIN_GATHERING_MS, 10 * (this.clock.monotonicMs() - startedMs));
  }
}
