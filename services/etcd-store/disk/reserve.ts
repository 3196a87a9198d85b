import { randomBytes } from "node:crypto";
import { appendFileSync, existsSync, statSync, truncateSync } from "node:fs";
import { hasRoom } from "#host/disk-space";

const RESERVE_BYTES = 2 ** 20;

/**
 * A file that holds back some of the disk. LMDB needs new pages even to remove a record, so without
 * it a store that had filled its disk could never be made smaller.
 */
export class Reserve {
  private isWhole = false;

  constructor(private readonly file: string) {}

  /** Cheap enough to call after every commit. */
  refillIfRoom(): void {
    try {
      if (!this.isWhole && hasRoom(this.file, RESERVE_BYTES)) this.takeWhatFits();
    } catch {
      // The commit that came before is durable, and must not seem to have failed.
    }
  }

  /** Gives the room back to the disk while `work` runs. */
  lend<T>(work: () => T): T {
    this.isWhole = false;
    if (existsSync(this.file)) truncateSync(this.file);
    try {
      return work();
    } finally {
      this.takeWhatFits();
    }
  }

  private takeWhatFits(): void {
    try {
      const held = existsSync(this.file) ? statSync(this.file).size : 0;
      // Random, because a file system that compresses would give zeros no room.
      appendFileSync(this.file, randomBytes(Math.max(0, RESERVE_BYTES - held)), { mode: 0o600 });
      this.isWhole = true;
    } catch {
      // The file keeps what was written, and gets the rest once there is room.
    }
  }
}
