import type { Counter, Gauge, Histogram } from "prom-client";
import { isAlreadyExists, isConflict, isNotFound } from "#kube/api-error";
import type { Timer } from "./clock.ts";
import type { Surroundings } from "./component.ts";
import { counter, gauge, latencyHistogram } from "./metrics.ts";
import { workloadMs, type Duration } from "./time.ts";

/** A key waits at most once, so only a leak could reach this. The process then ends and starts afresh. */
const MAX_WAITING_KEYS = 1_000_000;
const FIRST_RETRY_MS = 5;
const LONGEST_RETRY_MS = 30_000;

export interface MailboxOptions {
  /** The `controller` label of its metrics and logs. */
  readonly name: string;
  /** How many keys are handled at once. One key never is twice. */
  readonly workers?: number;
  /** Returns when to handle the key again, if nothing happens before. Throwing backs the key off. */
  readonly handle: (key: string) => Promise<Duration | undefined>;
}

/** An actor's queue of keys. It merges repeated keys, so a burst of changes costs one pass. */
export class Mailbox {
  /** From key to when its oldest unhandled change was stored; Infinity if no change caused it. */
  private readonly waiting = new Map<string, number>();
  /** Kept, and never read past its end: a new iterator would step over every key deleted so far. */
  private readonly line = this.waiting.entries();
  private readonly running = new Set<string>();
  /** Keys that came in while running, or that failed, with the same time. */
  private readonly held = new Map<string, number>();
  private readonly addedWhileRunning = new Set<string>();
  private readonly wakeUps = new Map<string, Timer>();
  private readonly failures = new Map<string, number>();
  private pumpQueued = false;
  private stopped = false;

  private readonly lag: Histogram.Internal<string>;
  private readonly duration: Histogram.Internal<string>;
  private readonly errors: Counter.Internal;
  private readonly depth: Gauge.Internal<string>;

  constructor(
    private readonly options: MailboxOptions,
    private readonly surroundings: Surroundings,
  ) {
    const { metrics } = surroundings;
    const by = ["controller"];
    const timing = (name: string, help: string): Histogram.Internal<string> => {
      const histogram = latencyHistogram(metrics, name, help, by);
      histogram.zero({ controller: options.name });
      return histogram.labels(options.name);
    };
    this.lag = timing(
      "kubedrill_reconcile_lag_seconds",
      "Time from a change being stored to its being reconciled.",
    );
    this.duration = timing("kubedrill_reconcile_duration_seconds", "Time that one pass over one key took.");
    this.errors = counter(metrics, "kubedrill_reconcile_errors_total", "Passes that failed.", by).labels(
      options.name,
    );
    this.depth = gauge(metrics, "kubedrill_reconcile_queue_depth", "Keys waiting for a pass.", by).labels(
      options.name,
    );
  }

  /** `storedAtMs` is when the change that prompts this was stored, if one does. */
  add(key: string, storedAtMs = Infinity): void {
    if (this.stopped) return;
    const oldestMs = Math.min(storedAtMs, this.waiting.get(key) ?? Infinity, this.held.get(key) ?? Infinity);
    if (this.running.has(key)) {
      this.held.set(key, oldestMs);
      this.addedWhileRunning.add(key);
      return;
    }
    if (this.waiting.size >= MAX_WAITING_KEYS) return this.overflow();
    this.held.delete(key);
    this.waiting.set(key, oldestMs);
    this.queuePump();
  }

  /** Replaces the key's pending wake-up. Any pass over the key cancels it. */
  addAfter(key: string, delay: Duration): void {
    if (this.stopped) return;
    this.wakeUps.get(key)?.cancel();
    this.wakeUps.set(
      key,
      this.surroundings.clock.after(delay, () => this.add(key)),
    );
  }

  stop(): void {
    this.stopped = true;
    this.waiting.clear();
    this.depth.set(0);
    for (const timer of this.wakeUps.values()) timer.cancel();
  }

  /** Throws from a timer: the caller is often an informer, which would log the error and carry on. */
  private overflow(): void {
    this.stop();
    this.surroundings.clock.after(workloadMs(0), () => {
      throw new Error(`the ${this.options.name} mailbox is full`);
    });
  }

  /** Waits for the caller's turn to end, so that one feed message's changes are all in the cache. */
  private queuePump(): void {
    if (this.pumpQueued) return;
    this.pumpQueued = true;
    queueMicrotask(() => {
      this.pumpQueued = false;
      while (this.waiting.size > 0 && this.running.size < (this.options.workers ?? 32)) {
        const [key, storedAtMs] = this.line.next().value as [string, number];
        this.waiting.delete(key);
        void this.pass(key, storedAtMs);
      }
      this.depth.set(this.waiting.size);
    });
  }

  private async pass(key: string, storedAtMs: number): Promise<void> {
    const { clock } = this.surroundings;
    this.running.add(key);
    this.wakeUps.get(key)?.cancel();
    this.wakeUps.delete(key);
    const startedMs = clock.monotonicMs();
    try {
      const wakeIn = await this.options.handle(key);
      this.failures.delete(key);
      if (storedAtMs < Infinity) this.lag.observe(Math.max(0, clock.now().epochMs - storedAtMs) / 1000);
      if (wakeIn) this.addAfter(key, wakeIn);
    } catch (error) {
      this.held.set(key, Math.min(storedAtMs, this.held.get(key) ?? Infinity));
      this.backOff(key, error);
    }
    this.duration.observe((clock.monotonicMs() - startedMs) / 1000);
    this.running.delete(key);
    if (this.addedWhileRunning.delete(key)) this.add(key);
    this.queuePump();
  }

  private backOff(key: string, error: unknown): void {
    const failures = this.failures.get(key) ?? 0;
    this.failures.set(key, failures + 1);
    this.errors.inc();
    // Losing a race to another writer is routine, until it keeps happening.
    const routine = failures < 5 && (isConflict(error) || isNotFound(error) || isAlreadyExists(error));
    this.surroundings.log[routine ? "debug" : "warn"](
      { controller: this.options.name, key, err: error },
      "pass failed",
    );
    this.addAfter(key, workloadMs(Math.min(FIRST_RETRY_MS * 2 ** failures, LONGEST_RETRY_MS)));
  }
}
