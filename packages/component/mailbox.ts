import type { Timer } from "#base/clock";
import type { ComponentDeps } from "#base/component-deps";
import { realMs, type Duration } from "#base/time";
import { isAlreadyExists, isConflict, isNotFound } from "#kube/api-error";
import { logName } from "#protocol/names/log-subject";
import { mailboxMetrics, type MailboxMetrics } from "./mailbox-metrics.ts";

/** A key waits at most once, so only a leak could reach this. The process then ends and starts afresh. */
const MAX_WAITING_KEYS = 1_000_000;
const FIRST_RETRY_MS = 5;
const MAX_RETRY_MS = 30_000;

export interface MailboxOptions {
  /** The `controller` label of the mailbox's metrics and logs. */
  readonly name: string;
  /** The kind of the objects that the keys name, if they name objects. It is used in logs. */
  readonly kind?: string;
  /** The number of keys that are handled at once. No key is ever handled twice at once. */
  readonly workers?: number;
  /**
   * Handles a key, and returns when to handle it again if nothing happens before. If it throws, the key is backed
   * off.
   */
  readonly handle: (key: string) => Promise<Duration | undefined>;
}

/**
 * An actor's queue of keys, like client-go's workqueue. It merges repeated keys, so a burst of changes costs one
 * pass.
 */
export class Mailbox {
  /**
   * For each waiting key, the time at which its oldest unhandled change was stored, or Infinity if no change
   * caused it.
   */
  private readonly waiting = new Map<string, number>();
  /**
   * An iterator that is kept, and never read past its end, because a new one would step over every key deleted so
   * far.
   */
  private readonly nextWaiting = this.waiting.entries();
  private readonly running = new Map<string, number>();
  /** The keys that were added while they ran, or that failed, with the same kind of time as `waiting`. */
  private readonly held = new Map<string, number>();
  private readonly addedWhileRunning = new Set<string>();
  private readonly wakeUps = new Map<string, Timer>();
  private readonly failures = new Map<string, number>();
  private isDispatchScheduled = false;
  private stopped = false;

  private adds = 0;
  private readonly metrics: MailboxMetrics;

  constructor(
    private readonly options: MailboxOptions,
    private readonly deps: ComponentDeps,
  ) {
    this.metrics = mailboxMetrics(deps.metrics, options.name, {
      depth: () => this.waiting.size,
      adds: () => this.adds,
      backlogSeconds: () => this.backlogSeconds(),
    });
  }

  /** Queues a key. `storedAtMs` is when the change that prompts the pass was stored, if a change does. */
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
    if (!this.waiting.has(key)) this.adds++;
    this.waiting.set(key, oldestMs);
    this.scheduleDispatch();
  }

  /** Queues a key after a delay, in place of its pending wake-up. Any pass over the key cancels the wake-up. */
  addAfter(key: string, delay: Duration): void {
    if (this.stopped) return;
    this.wakeUps.get(key)?.cancel();
    this.wakeUps.set(
      key,
      this.deps.clock.after(delay, () => this.add(key)),
    );
  }

  stop(): void {
    this.stopped = true;
    this.waiting.clear();
    this.held.clear();
    for (const timer of this.wakeUps.values()) timer.cancel();
    this.metrics.release();
  }

  /** Returns the age of the oldest unhandled change. Unlike the lag, it rises while no pass succeeds. */
  private backlogSeconds(): number {
    const nowMs = this.deps.clock.now().epochMs;
    let oldestMs = nowMs;
    for (const keys of [this.waiting, this.running, this.held])
      for (const storedAtMs of keys.values()) oldestMs = Math.min(oldestMs, storedAtMs);
    return (nowMs - oldestMs) / 1000;
  }

  /**
   * Stops the mailbox and throws. It throws from a timer, since the caller is often an informer, which would only
   * log the error.
   */
  private overflow(): void {
    this.stop();
    this.deps.clock.after(realMs(0), () => {
      throw new Error(`the ${this.options.name} mailbox is full`);
    });
  }

  /** Starts passes once the caller has returned, so that one feed message's changes are all in the cache. */
  private scheduleDispatch(): void {
    if (this.isDispatchScheduled) return;
    this.isDispatchScheduled = true;
    queueMicrotask(() => {
      this.isDispatchScheduled = false;
      while (this.waiting.size > 0 && this.running.size < (this.options.workers ?? 32)) {
        const [key, storedAtMs] = this.nextWaiting.next().value as [string, number];
        this.waiting.delete(key);
        void this.pass(key, storedAtMs);
      }
    });
  }

  private async pass(key: string, storedAtMs: number): Promise<void> {
    const { clock } = this.deps;
    this.running.set(key, storedAtMs);
    this.wakeUps.get(key)?.cancel();
    this.wakeUps.delete(key);
    const startedMs = clock.monotonicMs();
    try {
      const wakeIn = await this.options.handle(key);
      this.failures.delete(key);
      if (storedAtMs < Infinity)
        this.metrics.lag.observe(Math.max(0, clock.now().epochMs - storedAtMs) / 1000);
      if (wakeIn) this.addAfter(key, wakeIn);
    } catch (error) {
      this.held.set(key, Math.min(storedAtMs, this.held.get(key) ?? Infinity));
      this.backOff(key, error);
    }
    this.metrics.duration.observe((clock.monotonicMs() - startedMs) / 1000);
    this.running.delete(key);
    const wasAddedAgain = this.addedWhileRunning.delete(key);
    if (wasAddedAgain) this.add(key);
    this.scheduleDispatch();
  }

  private backOff(key: string, error: unknown): void {
    const { name, kind } = this.options;
    const failures = this.failures.get(key) ?? 0;
    this.failures.set(key, failures + 1);
    this.metrics.errors.inc();
    // Losing a race to another writer is routine, until it keeps happening.
    const routine = failures < 5 && (isConflict(error) || isNotFound(error) || isAlreadyExists(error));
    this.deps.log[routine ? "debug" : "warn"](
      { controller: name, key, object: kind && logName(kind, key), err: error },
      "pass failed",
    );
    this.addAfter(key, realMs(Math.min(FIRST_RETRY_MS * 2 ** failures, MAX_RETRY_MS)));
  }
}
