import type { Clock } from "#base/clock";
import { realSeconds } from "#base/time";
import type { Probe } from "#kube/types";
import * as pb from "#proto/node";
import type { ProbeKind } from "#protocol/messages/probe-streak";
import { RpcCode, RpcError } from "#transport/rpc";
import type { Outcome, Prober, Target } from "../probes/prober.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { RunState } from "#base/run-state";
import type { HollowRuntime } from "./runtime.ts";
import { probeOutcome } from "./script.ts";

const down = (): RpcError => new RpcError(RpcCode.UNAVAILABLE, "the container runtime is down");

/** One hollow agent's way to its node's runtime and containers. Either end can be paused or killed alone. */
export class RuntimeLine implements Runtime, Prober {
  private runtime: HollowRuntime | undefined;
  /** For each open call, the function that fails it. */
  private readonly open = new Set<(error: unknown) => void>();
  private wake: (() => void) | undefined;

  /** `gate` and `clock` are the agent's. */
  constructor(
    private readonly gate: RunState,
    private readonly clock: Clock,
  ) {}

  /** For each new life of the runtime, and with nothing for its end or the agent's. */
  connect(runtime: HollowRuntime | undefined): void {
    if (this.runtime) this.runtime.onChange = undefined;
    this.runtime = runtime;
    for (const fail of this.open) fail(down());
    this.wake?.();
  }

  async *watch(): AsyncIterable<pb.RuntimeChange> {
    while (!this.runtime) await this.news();
    const { runtime } = this;
    const changes: pb.RuntimeChangeInit[] = [];
    await this.call(() => {
      changes.push(runtime.everything());
      runtime.onChange = (change) =>
        runtime.gate.run(() => {
          changes.push(change);
          this.wake?.();
        });
    });
    while (this.runtime === runtime) {
      const change = changes.shift();
      if (change) yield new pb.RuntimeChange(change);
      else await this.news();
    }
  }

  pullImage(name: string, signal: AbortSignal, preloaded?: boolean): Promise<pb.Image> {
    return this.call((runtime) => runtime.pullImage(name, preloaded), signal);
  }

  runSandbox(spec: pb.SandboxSpecInit): Promise<pb.SandboxStatus> {
    return this.call((runtime) => runtime.runSandbox(spec));
  }

  stopSandbox(podUid: string): Promise<unknown> {
    return this.call((runtime) => runtime.stopSandbox(podUid));
  }

  removeSandbox(podUid: string): Promise<unknown> {
    return this.call((runtime) => runtime.removeSandbox(podUid));
  }

  /** The agent has checked its sources, and nothing would read the files. */
  putVolume(): Promise<unknown> {
    return this.call(() => {});
  }

  startContainer(spec: pb.ContainerSpecInit): Promise<pb.ContainerStatus> {
    return this.call((runtime) => runtime.startContainer(spec));
  }

  stopContainer(id: string, graceMs: number, signal?: AbortSignal): Promise<pb.ContainerStatus> {
    return this.call((runtime) => runtime.stopContainer(id, graceMs), signal);
  }

  removeContainer(id: string): Promise<unknown> {
    return this.call((runtime) => runtime.removeContainer(id));
  }

  exec(request: pb.ExecRequestInit, signal: AbortSignal): Promise<pb.ExecResult> {
    return this.call((runtime) => runtime.exec(request, signal), signal);
  }

  async *logs(): AsyncIterable<pb.LogChunk> {
    yield await this.call(() => new pb.LogChunk());
  }

  updateResources(id: string, resources: pb.ResourcesInit): Promise<unknown> {
    return this.call((runtime) => runtime.updateResources(id, resources));
  }

  usage(): Promise<pb.NodeUsage> {
    return this.call((runtime) => runtime.usage());
  }

  async probe(
    kind: ProbeKind,
    probe: Probe,
    { runId, container }: Target,
    signal: AbortSignal,
  ): Promise<Outcome> {
    const script = this.runtime?.container(runId)?.script;
    if (!script) return { result: "error", message: "the container is gone" };
    const outcome = probeOutcome(script, { kind, probe, container }, this.clock.now().epochMs);
    if (outcome) return outcome;
    const seconds = probe.timeoutSeconds || 1;
    await this.clock.sleep(realSeconds(seconds), signal).catch(() => {});
    return { result: "failure", message: `the hollow container is hung: no answer within ${seconds}s` };
  }

  callHook(): Promise<void> {
    return Promise.resolve();
  }

  private news(): Promise<void> {
    return new Promise((resolve) => {
      this.wake = () => {
        this.wake = undefined;
        this.gate.run(resolve);
      };
    });
  }

  private call<T>(work: (runtime: HollowRuntime) => T | Promise<T>, signal?: AbortSignal): Promise<T> {
    return this.gate.runAsync(() => {
      const { runtime } = this;
      if (!runtime) throw down();
      signal?.throwIfAborted();
      let fail: (error: unknown) => void;
      const cancel = (): void => fail(new RpcError(RpcCode.CANCELLED, "cancelled"));
      signal?.addEventListener("abort", cancel);
      return new Promise<T>((resolve, reject) => {
        this.open.add((fail = reject));
        runtime.gate.runAsync(() => work(runtime)).then(resolve, reject);
      }).finally(() => {
        this.open.delete(fail);
        signal?.removeEventListener("abort", cancel);
      });
    });
  }
}
