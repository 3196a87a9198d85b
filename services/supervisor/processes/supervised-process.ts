import { EventEmitter } from "node:events";
import type { Socket } from "node:net";
import type { Timer } from "#base/clock";
import type { ComponentDeps } from "#base/component-deps";
import { messageOf, UserError } from "#base/errors";
import { realMs, realSeconds, type Duration, type Moment } from "#base/time";
import { sameJson } from "#kube/meta";
import { SOUND_LINK, type LinkState } from "#protocol/messages/faults";
import type { Launch, ToComponent, ToSupervisor } from "#protocol/messages/launch";
import type { AnswerOf, QuestionOf, Topic } from "#protocol/messages/questions";
import { counter } from "#telemetry/metrics";
import { ProcessRun, type MessageListener, type Run, type RunSpec } from "./process-run.ts";

const TERMINATION_GRACE = realSeconds(3);
const ANSWER_LIMIT = realSeconds(10);
/** A process that lasted this long was not in a crash loop. */
const STEADY_AFTER = realSeconds(10);

const restartDelayMs = (quickDeaths: number): number => Math.min(50 * 2 ** quickDeaths, 5000);

export type ProcessState = "starting" | "running" | "restarting" | "killed" | "idle";

export interface ProcessSpec extends RunSpec {
  readonly name: string;
  /** Asked at each start, since the speed history grows. */
  readonly launch?: () => Launch;
  /** For a part of a hollow node: starts it inside another process, in place of the command. */
  readonly asGuest?: (onMessage: MessageListener) => Run;
}

interface ProcessEvents {
  message: [message: ToSupervisor, socket?: Socket];
  state: [state: ProcessState];
}

/** A component. Between `start` and `kill` it is restarted whenever it dies. */
export class SupervisedProcess extends EventEmitter<ProcessEvents> {
  state: ProcessState = "killed";
  restarts = 0;
  paused = false;
  /** It stays impaired across restarts. */
  link = SOUND_LINK;
  /** How its last life ended. */
  lastDeath = "";
  private run: Run | undefined;
  private restartTimer: Timer | undefined;
  private quickDeaths = 0;
  private lastQuestionId = 0;
  private readonly askers = new Map<number, (reply: { answer?: unknown; refusal?: string }) => void>();
  /** Counts `kill`s, so that a start under way can tell that it is no longer wanted. */
  private epoch = 0;

  constructor(
    readonly spec: ProcessSpec,
    private readonly deps: ComponentDeps,
  ) {
    super();
  }

  get name(): string {
    return this.spec.name;
  }

  get pid(): number | undefined {
    return this.run?.pid;
  }

  start(): void {
    if (this.state === "killed" || this.state === "idle") void this.live();
  }

  /** Ends it because it is not needed, which is no fault. */
  rest(): void {
    void this.kill();
    this.enter("idle");
  }

  /** Resolves when it is usable, and rejects if it dies or is killed first. */
  async ready(): Promise<void> {
    while (this.state !== "running") {
      if (this.state === "killed") throw new UserError(`${this.name} was killed as it started`);
      const state = await new Promise((resolve) => this.once("state", resolve));
      if (state === "restarting") throw new UserError(`${this.name} could not start: ${this.lastDeath}`);
    }
  }

  /** Keeps it from being restarted, without ending it. */
  giveUp(): void {
    this.epoch++;
    this.restartTimer?.cancel();
    this.quickDeaths = 0;
    if (this.state !== "killed") this.enter("killed");
  }

  async kill(): Promise<void> {
    this.giveUp();
    this.run?.signal("SIGKILL");
    await this.run?.exited;
  }

  /** Gives it a moment to clean up first. */
  async terminate(): Promise<void> {
    this.giveUp();
    const { run } = this;
    if (!run) return;
    run.signal("SIGTERM");
    run.signal("SIGCONT");
    await this.deps.clock.within(TERMINATION_GRACE, () => run.exited).catch(() => this.kill());
  }

  pause(): void {
    // One that has no process now is not paused when it gets one.
    this.paused = this.pid !== undefined;
    if (this.paused) this.run?.signal("SIGSTOP");
  }

  resume(): void {
    this.paused = false;
    this.run?.signal("SIGCONT");
  }

  /** False if that changes nothing. */
  impair(change: Partial<LinkState>): boolean {
    const state = { ...this.link, ...change };
    if (sameJson(state, this.link)) return false;
    this.link = state;
    this.send({ type: "link", state });
    return true;
  }

  send(message: ToComponent, socket?: Socket): boolean {
    return this.run?.send(message, socket) ?? false;
  }

  async ask<T extends Topic>(
    topic: T,
    question: QuestionOf<T>,
    limit: Duration = ANSWER_LIMIT,
  ): Promise<AnswerOf<T>> {
    const id = ++this.lastQuestionId;
    if (this.paused) throw new UserError(`${this.name} cannot answer: it is paused`);
    if (!this.spec.launch || !this.send({ type: "ask", id, topic, question })) {
      throw new UserError(`${this.name} cannot answer: it is ${this.state}`);
    }
    const { answer, refusal } = await this.deps.clock
      .within(
        limit,
        () => new Promise<{ answer?: unknown; refusal?: string }>((resolve) => this.askers.set(id, resolve)),
      )
      .catch(() => ({ answer: undefined, refusal: `${this.name} does not answer` }))
      .finally(() => this.askers.delete(id));
    if (refusal !== undefined) throw new UserError(refusal);
    return answer as AnswerOf<T>;
  }

  private async live(): Promise<void> {
    const { epoch, spec } = this;
    const since = this.deps.clock.now();
    this.enter("starting");
    let death: string;
    try {
      const prefix = await spec.place.commandPrefix();
      if (epoch !== this.epoch) return;
      const onMessage: MessageListener = (message, socket) => {
        if (epoch !== this.epoch) return void socket?.destroy();
        if (message.type === "ready" && this.state === "starting") this.enter("running");
        if (message.type === "answer") return this.askers.get(message.id)?.(message);
        this.emit("message", message, socket);
      };
      const run = (this.run = spec.asGuest?.(onMessage) ?? new ProcessRun(spec, prefix, onMessage));
      if (spec.launch) run.send({ type: "launch", launch: spec.launch() });
      if (!sameJson(this.link, SOUND_LINK)) run.send({ type: "link", state: this.link });
      death = await run.exited;
      this.paused = false;
      for (const asker of this.askers.values()) asker({ refusal: `${this.name} ended before it answered` });
    } catch (error) {
      death = messageOf(error);
    }
    if (epoch === this.epoch) this.restartAfter(death, since);
  }

  private restartAfter(death: string, since: Moment): void {
    const { clock, log, metrics } = this.deps;
    if (clock.now().hasElapsed(STEADY_AFTER, { since })) this.quickDeaths = 0;
    const delayMs = restartDelayMs(this.quickDeaths++);
    log.warn({ process: this.name, death, delayMs }, "a component died; restarting it");
    counter(metrics, "kubedrill_component_restarts_total", "Deaths that nobody asked for.", ["name"]).inc({
      name: this.name,
    });
    this.restarts++;
    this.lastDeath = death;
    this.restartTimer = clock.after(realMs(delayMs), () => void this.live());
    this.enter("restarting");
  }

  private enter(state: ProcessState): void {
    this.state = state;
    this.emit("state", state);
  }
}
