import { aborted } from "#base/abort";
import { Batcher } from "#base/batcher";
import type { Clock } from "#base/clock";
import { messageOf, UserError } from "#base/errors";
import { linkStateOf } from "#component/supervision/component-server";
import { componentService } from "#component/supervision/component-service";
import {
  ComponentService,
  HollowNodesService,
  HollowSignal,
  type HollowCommandInit,
  type HollowStartInit,
  type HollowStartResultInit,
} from "#proto/component";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import { fromJsonPayload } from "#transport/json-payload";
import type { RpcServer } from "#transport/rpc-server";
import type { HollowComponent } from "./components.ts";

type StartComponent = (name: string, node: NodeConfig) => HollowComponent;

/** The hollow agents and runtimes that are running, as the supervisor's commands start and kill them. */
class HollowInstances {
  private readonly byNumber = new Map<
    number,
    { readonly name: string; readonly component: HollowComponent }
  >();
  private readonly byName = new Map<string, HollowComponent>();
  private lastStarted = 0;

  constructor(
    private readonly startComponent: StartComponent,
    private readonly report: (result: HollowStartResultInit) => void,
  ) {}

  get(name: string): HollowComponent | undefined {
    return this.byName.get(name);
  }

  apply(command: HollowCommandInit): void {
    const { start, signal, link } = command;
    const instance = command.instance ?? 0;
    if (start) return this.start(instance, start);
    const component = this.byNumber.get(instance)?.component;
    if (link && component?.link) component.link.state = linkStateOf(link);
    if (signal === HollowSignal.PAUSE) component?.runState.pause();
    if (signal === HollowSignal.RESUME) component?.runState.resume();
    if (signal === HollowSignal.KILL) this.kill(instance);
  }

  private start(instance: number, request: HollowStartInit): void {
    // The supervisor sends a batch again if it did not hear that it arrived.
    if (instance <= this.lastStarted) return;
    this.lastStarted = instance;
    const name = request.component ?? "";
    const component = this.startComponent(name, fromJsonPayload(request.node));
    this.byNumber.set(instance, { name, component });
    this.byName.set(name, component);
    component.ready.then(
      () => this.report({ instance }),
      (error: unknown) => {
        this.kill(instance);
        this.report({ instance, failure: messageOf(error) });
      },
    );
  }

  private kill(instance: number): void {
    const running = this.byNumber.get(instance);
    if (!running) return;
    running.component.kill();
    this.byNumber.delete(instance);
    this.byName.delete(running.name);
  }
}

/** Serves the supervisor's commands and calls to the components of all hollow nodes, over one connection. */
export function serveHollowNodes(server: RpcServer, startComponent: StartComponent, clock: Clock): void {
  /** The results that came before the supervisor began to watch. */
  const unsent: HollowStartResultInit[] = [];
  let sendToWatcher: ((results: HollowStartResultInit[]) => Promise<void>) | undefined;
  const results = new Batcher<HollowStartResultInit>(clock, (batch) => {
    if (sendToWatcher) void sendToWatcher(batch);
    else for (const result of batch) unsent.push(result);
  });
  const instances = new HollowInstances(startComponent, (result) => results.add(result));

  server.add(HollowNodesService, {
    apply({ commands }) {
      for (const command of commands) instances.apply(command);
      return {};
    },
    async watchStarts(_request, call) {
      sendToWatcher = (batch) => call.send({ results: batch });
      await sendToWatcher(unsent.splice(0));
      await aborted(call.signal);
      sendToWatcher = undefined;
    },
  });
  server.add(
    ComponentService,
    componentService((name, method) => {
      const component = instances.get(name);
      if (!component) throw new UserError(`${name} ended before it answered`);
      const handler = component.handlers[method];
      if (!handler) throw new UserError(`${name} cannot answer that: it is hollow`);
      return handler;
    }),
  );
}
