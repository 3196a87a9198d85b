import { randomUUID } from "node:crypto";
import { Random } from "./random.ts";

class SystemRandom extends Random {
  /** Every stored object gets a UID, and Node makes one far faster. */
  override uuid(): string {
    return randomUUID();
  }
}

/** The machine's randomness, for real processes. */
export const systemRandom: Random = new SystemRandom(Math.random);
