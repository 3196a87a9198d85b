import { randomBytes } from "node:crypto";
import { appendFileSync, existsSync, statSync, truncateSync } from "node:fs";
import { hasRoom } from "#host/disk-space";

const RESERVE_BYTES = 2 ** 20;

/**
 * A file that holds back some of the disk. LMDB needs new pages even to remove a record, so without
 * it a store that had filled its disk could never be made smaller.
 */
export class DiskReserve {
  private isFullSize = false;

  constructor(private readonly file: string) {}

  /** Restores the file to its full size if the disk has room. It is cheap enough to call after every commit. */
  refillIfRoom(): void {
    try {
      if (!this.isFullSize && hasRoom(this.file, RESERVE_BYTES)) this.takeWhatFits();
    } catch {
      // The commit that came before is durable, and must not seem to have failed.
    }
  }

  /** Gives the room back to the disk while `work` runs. */
  releaseDuring<T>(work: () => T): T {
    this.isFullSize = false;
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
      // The bytes are random, because a file system that compresses would allocate no space for zeros.
      appendFileSync(this.file, randomBytes(Math.max(0, RESERVE_BYTES - held)), { mode: 0o600 });
      this.isFullSize = true;
    } catch {
      // The file keeps what was written, and gets the rest once there is room.
    }
  }
}
