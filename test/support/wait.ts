import { setTimeout as pause } from "node:timers/promises";

/** Polls until `check` gives something truthy, and returns that. A check that throws counts as "not yet". */
export async function waitFor(what, check, { timeoutMs = 60_000, intervalMs = 100 } = {}) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    let cause;
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > deadline) throw new Error(`timed out waiting for ${what}`, { cause });
    await pause(intervalMs);
  }
}
