import type { Clock } from "#base/clock";
import { UserError } from "#base/errors";
import { HollowNodesService, HollowSignal, type HollowCommandInit } from "#proto/component";
import { HEALTHY_LINK } from "#protocol/messages/faults";
import { componentsOn } from "#protocol/names/component-names";
import type { RpcEndpoint } from "#protocol/names/endpoint";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import { toJsonPayload } from "#transport/json-payload";
import { RpcCode, RpcError } from "#transport/rpc";
import type { RpcClient } from "#transport/rpc-client";
import type { RpcTransport } from "#transport/rpc-transport";
import type { ProcessSignal } from "../components/component-runner.ts";
import type { ComponentSpec, Instance, InstanceOptions } from "../components/instance.ts";
import { Outbox } from "../components/outbox.ts";
import type { SupervisedProcess } from "../components/supervised-process.ts";

const HOLLOW_SIGNALS: Readonly<Record<ProcessSignal, HollowSignal>> = {
  SIGKILL: HollowSignal.KILL,
  SIGTERM: HollowSignal.KILL,
  SIGSTOP: HollowSignal.PAUSE,
  SIGCONT: HollowSignal.RESUME,
};

interface HollowInstance {
  readonly onReady: () => void;
  readonly onExit: (cause: string) => void;
}

/** The supervisor's one connection to a `hollow-nodes` process, and the instances that run in that process. */
class HollowConnection {
  private readonly instances = new Map<number, HollowInstance>();
  private readonly closed = new AbortController();
  /** The commands for a whole zone go in one batch, so its nodes fail in the same instant. */
  private readonly commands: Outbox<HollowCommandInit>;
  private instanceCount = 0;

  constructor(
    private readonly client: RpcClient,
    private readonly host: SupervisedProcess,
    clock: Clock,
  ) {
    const { signal } = this.closed;
    this.commands = new Outbox(
      (commands) => client.call(HollowNodesService.apply, { commands: [...commands] }, { signal }),
      clock,
      signal,
    );
    // The stream fails only when the process ends, and `close` is called then.
    this.watchStarts().catch(() => {});
  }

  start(component: string, node: NodeConfig, { link, onReady }: InstanceOptions): Instance {
    const { instances, commands, client, host } = this;
    const closed = this.closed.signal;
    const instance = ++this.instanceCount;
    const exited = new Promise<string>((onExit) => instances.set(instance, { onReady, onExit }));
    commands.add({ instance, start: { component, node: toJsonPayload(node) } });
    if (link !== HEALTHY_LINK) commands.add({ instance, link });
    return {
      process: {
        exited,
        get pid() {
          return instances.has(instance) ? host.pid : undefined;
        },
        signal: (name) => {
          if (!instances.has(instance)) return;
          const signal = HOLLOW_SIGNALS[name];
          commands.add({ instance, signal });
          if (signal === HollowSignal.KILL) this.end(instance, `killed by ${name}`);
        },
        handConnection: () => false,
      },
      connection: {
        async call(method, request, signal) {
          // A call must not overtake the commands that were given before it.
          await commands.flushed();
          if (closed.aborted) throw new RpcError(RpcCode.UNAVAILABLE, `${host.name} has ended`);
          return client.call(method, request, { signal });
        },
        update(change) {
          if (change.link && instances.has(instance)) commands.add({ instance, link: change.link });
        },
        flushed: () => commands.flushed(),
      },
    };
  }

  close(cause: string): void {
    this.closed.abort();
    this.client.close();
    for (const instance of this.instances.keys()) this.end(instance, cause);
  }

  private async watchStarts(): Promise<void> {
    const options = { signal: this.closed.signal, waitForServer: true };
    for await (const { results } of this.client.stream(HollowNodesService.watchStarts, {}, options)) {
      for (const { instance, failure } of results) {
        if (typeof failure === "string") this.end(instance ?? 0, failure);
        else this.instances.get(instance ?? 0)?.onReady();
      }
    }
  }

  private end(instance: number, cause: string): void {
    this.instances.get(instance)?.onExit(cause);
    this.instances.delete(instance);
  }
}

/**
 * Runs the agents and runtimes of hollow nodes inside the `hollow-nodes` process. They are components like any
 * other, so faults, restarts and calls work on them unchanged; only their signals travel as commands.
 */
export class HollowNodes {
  private connection: HollowConnection | undefined;
  private hasStartedHost = false;
  private hostReady: Promise<void> | undefined;

  /** `host` is the `hollow-nodes` process, which serves `endpoint`. */
  constructor(
    private readonly host: SupervisedProcess,
    endpoint: RpcEndpoint,
    { rpc, clock }: { readonly rpc: RpcTransport; readonly clock: Clock },
  ) {
    host.on("state", (state) => {
      this.connection?.close(`${host.name} ended: ${host.lastExit}`);
      this.connection =
        state === "running" ? new HollowConnection(rpc.connect(endpoint), host, clock) : undefined;
    });
  }

  specsOf(node: NodeConfig): ComponentSpec[] {
    return componentsOn(node.name).map((name) => ({
      name,
      kind: "hollow",
      prepare: async () => {
        await this.untilHostRuns();
        return (options) => {
          if (!this.connection) throw new UserError(`${this.host.name} is ${this.host.state}`);
          return this.connection.start(name, node, options);
        };
      },
    }));
  }

  /** Starts the process for the first hollow node. Thousands of nodes share one wait. */
  private untilHostRuns(): Promise<void> {
    if (!this.hasStartedHost) this.host.start();
    this.hasStartedHost = true;
    this.hostReady ??= this.host.ready().finally(() => {
      this.hostReady = undefined;
    });
    return this.hostReady;
  }
}
