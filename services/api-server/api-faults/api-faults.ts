// Carries out the faults that are aimed at one service account's requests.
import type { Timer } from "#base/clock";
import { addTo } from "#base/collections";
import type { ComponentDeps } from "#base/component-deps";
import { realMs } from "#base/time";
import { ApiError } from "#kube/api-error";
import { usernameOf } from "#kube/service-accounts";
import type { ApiFault, ApiFaultEffect, ApiFaultHit } from "#protocol/messages/api-access";
import type { RequestAttributes } from "../auth/authorizers.ts";
import { POD_NAME_KEY } from "../auth/user.ts";
import { expired } from "../errors/api-errors.ts";
import { RequestDelay } from "../request-delay.ts";

/** An open watch, as far as a fault acts on it. */
export interface FaultableWatch {
  readonly closed: AbortSignal;
  /** Passes each later write through `hold`, which must call `write` at once or later. A bookmark is no change. */
  readonly holdWrites: (hold: (write: () => void, changeCount: number) => void) => void;
  /** Sends an ERROR event, and ends the watch. */
  readonly fail: (error: ApiError) => void;
}

interface OpenWatch extends FaultableWatch {
  readonly request: RequestAttributes;
  readonly openedMs: number;
  expiry?: Timer;
}

interface ActiveFault extends ApiFault {
  readonly username: string;
  /** Holds requests or events, if the effect is a `delay` or a `lag`. */
  readonly delay: RequestDelay;
  /** The hits since they were last taken, by pod. */
  readonly hits: Map<string, number>;
}

type Rejection = Extract<ApiFaultEffect, { type: "reject" }>;

function isAimedAt({ username, resource }: ActiveFault, request: RequestAttributes): boolean {
  if (request.user.username !== username) return false;
  if (resource === undefined) return true;
  return (
    "resource" in request && [request.resource, `${request.resource}.${request.group}`].includes(resource)
  );
}

/** Each message is the one that a real API server gives for that status. */
function rejection({ status, retryAfterSeconds }: Rejection, request: RequestAttributes): ApiError {
  if (status === 409 && "resource" in request) {
    const { group, resource, name } = request;
    const message = `Operation cannot be fulfilled on ${resource}${group && `.${group}`} "${name}": the object has been modified; please apply your changes to the latest version and try again`;
    return new ApiError(409, "Conflict", message, { name, group: group || undefined, kind: resource });
  }
  const details = { retryAfterSeconds };
  if (status === 429)
    return new ApiError(429, "TooManyRequests", "Too many requests, please try again later.", details);
  if (status === 503)
    return new ApiError(
      503,
      "ServiceUnavailable",
      "the server is currently unable to handle the request",
      details,
    );
  return new ApiError(
    500,
    "InternalError",
    "Internal error occurred: etcdserver: request timed out",
    details,
  );
}

/** Only a write to an object that exists can meet a conflict. */
const canGet = ({ status }: Rejection, request: RequestAttributes): boolean =>
  status !== 409 || ("resource" in request && ["update", "patch"].includes(request.verb));

export class ApiFaults {
  private faults: readonly ActiveFault[] = [];
  private readonly watches = new Set<OpenWatch>();

  constructor(private readonly deps: Pick<ComponentDeps, "clock" | "random">) {}

  get isActive(): boolean {
    return this.faults.length > 0;
  }

  /** Replaces the faults. One that ends releases what it holds. */
  set(faults: readonly ApiFault[]): void {
    const before = this.faults;
    this.faults = faults.map((fault) => before.find(({ id }) => id === fault.id) ?? this.activate(fault));
    for (const fault of before) if (!this.faults.includes(fault)) fault.delay.set(0);
    for (const watch of this.watches) this.scheduleExpiry(watch);
  }

  /** Returns what the faults have struck since the last call. */
  takeHits(): ApiFaultHit[] {
    return this.faults.flatMap(({ id, hits }) => {
      const taken = [...hits].map(([pod, count]) => ({ id, pod: pod || undefined, count }));
      hits.clear();
      return taken;
    });
  }

  /** Holds a request for its delays, and then rejects it if a fault says so. Nothing of it has been carried out. */
  async strike(request: RequestAttributes, closed: () => AbortSignal): Promise<void> {
    for (const fault of this.aimedAt(request, "delay")) {
      this.count(fault, request);
      await fault.delay.wait(closed());
    }
    for (const fault of this.aimedAt(request, "reject")) {
      const effect = fault.effect as Rejection;
      if (!canGet(effect, request) || this.deps.random.fraction() >= effect.share) continue;
      this.count(fault, request);
      throw rejection(effect, request);
    }
  }

  /** Follows a watch until it closes, since a fault also strikes the watches that are open when it begins. */
  follow(request: RequestAttributes, target: FaultableWatch): void {
    if (target.closed.aborted) return;
    const watch: OpenWatch = { ...target, request, openedMs: this.deps.clock.monotonicMs() };
    this.watches.add(watch);
    watch.closed.addEventListener("abort", () => {
      this.watches.delete(watch);
      watch.expiry?.cancel();
    });
    this.scheduleExpiry(watch);

    /** The last write that is held. A later one waits for it, so that events keep their order. */
    let held: Promise<unknown> | undefined;
    watch.holdWrites((write, changeCount) => {
      const lags = this.isActive ? this.aimedAt(request, "lag") : [];
      if (lags.length === 0 && !held) return write();
      if (changeCount > 0) for (const fault of lags) this.count(fault, request, changeCount);
      const own = Promise.all([held, ...lags.map(({ delay }) => delay.wait(watch.closed))])
        .then(write, () => {})
        .finally(() => {
          if (held === own) held = undefined;
        });
      held = own;
    });
  }

  private activate(fault: ApiFault): ActiveFault {
    const delay = new RequestDelay(this.deps.clock);
    if ("ms" in fault.effect) delay.set(fault.effect.ms);
    return { ...fault, username: usernameOf(fault.account), delay, hits: new Map() };
  }

  private scheduleExpiry(watch: OpenWatch): void {
    const { clock } = this.deps;
    watch.expiry?.cancel();
    const ageOf = ({ effect }: ActiveFault): number => ("ms" in effect ? effect.ms : 0);
    const [fault] = this.aimedAt(watch.request, "expire").sort((a, b) => ageOf(a) - ageOf(b));
    if (!fault) return;
    watch.expiry = clock.after(
      realMs(Math.max(0, watch.openedMs + ageOf(fault) - clock.monotonicMs())),
      () => {
        this.count(fault, watch.request);
        watch.fail(expired("The resourceVersion for the provided watch is too old."));
      },
    );
  }

  private aimedAt(request: RequestAttributes, type: ApiFaultEffect["type"]): ActiveFault[] {
    return this.faults.filter((fault) => fault.effect.type === type && isAimedAt(fault, request));
  }

  private count({ hits }: ActiveFault, { user }: RequestAttributes, times = 1): void {
    addTo(hits, user.extra?.[POD_NAME_KEY]?.[0] ?? "", times);
  }
}
