import type { Clock } from "#base/clock";
import type { Refusal } from "#protocol/messages/api-access";
import { ruleResourceOf, type RequestAttributes } from "./authorizers.ts";
import { POD_UID_KEY } from "./user.ts";

const MAX_ENTRIES = 2000;
/** A pod can ask for any path, and must not push the refusals of others out. */
const MAX_ENTRIES_PER_POD = 50;
const MAX_MESSAGE_CHARACTERS = 1000;

interface Entry {
  readonly refusal: Refusal;
  readonly request: RequestAttributes;
}

/** Remembers the recent requests of pods that were refused, for `kubedrill why`. */
export class RefusalLog {
  /** By the uid of the pod, least recently refused first, and then by the rule that it lacks. */
  private readonly byPod = new Map<string, Map<string, Entry>>();
  private size = 0;

  constructor(private readonly clock: Clock) {}

  record(request: RequestAttributes, message: string): void {
    const podUid = request.user.extra?.[POD_UID_KEY]?.[0];
    if (!podUid || message.length > MAX_MESSAGE_CHARACTERS) return;
    const { verb } = request;
    const target =
      "path" in request
        ? { path: request.path }
        : { group: request.group, resource: ruleResourceOf(request), namespace: request.namespace };
    const key = JSON.stringify([verb, target]);
    const entries = this.byPod.get(podUid) ?? new Map<string, Entry>();
    const count = (entries.get(key)?.refusal.count ?? 0) + 1;
    if (count === 1 && entries.size === MAX_ENTRIES_PER_POD) return;
    if (count === 1) this.size++;
    entries.set(key, {
      request,
      refusal: { podUid, verb, target, message, count, lastAtMs: this.clock.now().epochMs },
    });
    this.byPod.delete(podUid);
    this.byPod.set(podUid, entries);
    for (const [oldest, { size }] of this.byPod) {
      if (this.size <= MAX_ENTRIES) break;
      this.byPod.delete(oldest);
      this.size -= size;
    }
  }

  /** Lists the refusals, but not those whose request has been allowed since. */
  async list(isAllowed: (request: RequestAttributes) => Promise<boolean>): Promise<Refusal[]> {
    const entries = [...this.byPod.values()].flatMap((ofPod) => [...ofPod.values()]);
    const allowed = await Promise.all(entries.map(({ request }) => isAllowed(request)));
    return entries.filter((_, i) => !allowed[i]).map(({ refusal }) => refusal);
  }
}
