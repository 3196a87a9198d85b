import type { Clock } from "#base/clock";
import { realMs, realSeconds } from "#base/time";
import { isAlive } from "#host/process-identity";
import { signal } from "#host/signal";
import type { StateFolder } from "#state/state-folder";
import { liveContact } from "#state/supervisor-contact";

const GRACE_PERIOD = realSeconds(15);
const POLL_PERIOD = realMs(10);

/** Stops a cluster, and resolves once its supervisor has ended every process. Gives false if it was not running. */
export async function stopCluster(folder: StateFolder, clock: Clock): Promise<boolean> {
  const contact = liveContact(folder);
  if (!contact) return false;
  const since = clock.now();
  signal(contact.pid, "SIGTERM");
  signal(contact.pid, "SIGCONT");
  while (isAlive(contact)) {
    // Every process of a cluster ends with its supervisor, however that ends.
    if (clock.now().hasElapsed(GRACE_PERIOD, { since })) signal(contact.pid, "SIGKILL");
    await clock.sleep(POLL_PERIOD);
  }
  return true;
}
