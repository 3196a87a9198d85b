import { onTestFinished } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { clusterFile, configOf } from "#cluster-file/schema";
import { startComponent } from "#component/start-component";
import { componentClient } from "#component/supervision/component-client";
import { RunState } from "#base/run-state";
import { SupervisorService } from "#proto/supervisor";
import { PKI } from "../../simulator/endpoints.ts";
import { MemoryNetwork } from "../../simulator/transport/memory-network.ts";
import { SimulatedProcess } from "../../simulator/transport/process.ts";
import { serveHollowNodes } from "../node-agent/hollow/service.ts";
import { start } from "./start.ts";

const CONTROL = { path: "control", token: "secret" };

function savedInMemory() {
  let value;
  return { read: () => value, write: (next) => (value = next) };
}

/** The `hollow-nodes` service, with components that only record what is done to them. */
async function startHollowNodes({ rpc, launch, clock }, hollow) {
  const server = rpc.serve(launch.hollowNodes);
  const startHollow = (name) => {
    const runState = new RunState();
    const handlers = { listProbeResults: () => [name], setPodsFrozen: () => {} };
    hollow[name] = { runState, link: {}, handlers, ready: Promise.resolve(), kill: () => runState.kill() };
    return hollow[name];
  };
  serveHollowNodes(server, startHollow, clock);
  await server.listen();
}

/**
 * Starts the real supervisor in memory, over services that do nothing unless `services` has their `start`.
 * `instances[NAME]` is a component's latest instance, and `connections` lists the endpoints that anyone dialled.
 * With `leavesDeferred`, it returns before the standbys have been started.
 */
export async function startSupervisor({ settings = {}, services = {}, leavesDeferred = false } = {}) {
  const base = testDeps();
  const { clock, log } = base;
  const network = new MemoryNetwork();
  const instances = {};
  const hollow = {};
  const connections = [];
  const starts = { "hollow-nodes": (deps) => startHollowNodes(deps, hollow), ...services };

  function transportOf(process) {
    const { serve, connect } = network.transportFor(process, log);
    return {
      serve,
      connect(endpoint) {
        connections.push(endpoint);
        return connect(endpoint);
      },
    };
  }

  function startProcess(name, message, { onReady }) {
    const process = new SimulatedProcess(clock);
    const instance = { links: [], unreachableNodes: [], speedHistory: message?.launch.speedHistory };
    instances[name] = instance;
    const exited = new Promise((resolve) => {
      instance.crash = (cause = "exit code 1") => {
        process.kill();
        resolve(cause);
      };
    });
    const ownClock = Object.create(process.clock);
    ownClock.setSpeedHistory = (history) => (instance.speedHistory = history);
    const startService = async (deps) => {
      instance.deps = deps;
      deps.onLink((link) => instance.links.push(link));
      deps.onUnreachableNodes((nodes) => (instance.unreachableNodes = nodes));
      await starts[name]?.(deps);
    };
    const environment = { ...testDeps(ownClock), rpc: transportOf(process), exit: instance.crash };
    const started = message ? startComponent(startService, message, environment) : Promise.resolve();
    started.then(onReady, (error) => instance.crash(error.message));
    return {
      exited,
      get pid() {
        return process.state.isKilled ? undefined : 100;
      },
      signal(signal) {
        if (signal === "SIGSTOP") process.state.pause();
        else if (signal === "SIGCONT") process.state.resume();
        else instance.crash(`killed by ${signal}`);
      },
      handConnection: () => false,
    };
  }

  const machines = {
    // A test sets `onPowerOff` to look at the moment between a kill's start and the processes' end.
    onPowerOff: async () => {},
    machineOf: () => ({
      async powerOff() {
        await machines.onPowerOff();
      },
    }),
    addressFor: async (preferred) => preferred,
    forget() {},
    close: async () => {},
  };
  const hostPorts = [];
  const ports = {
    servicePorts: () => [],
    reservePorts: async ({ held, count }) => ({ fresh: Array(count).fill(12_000), lost: held }),
    setHostPorts: async (wanted) => void hostPorts.push(wanted),
  };
  async function expose({ components, specs }) {
    components.addOne(specs.dashboard("token")).start();
    return ports;
  }
  let endpointCount = 0;
  const rpc = transportOf(new SimulatedProcess(clock));
  const controlServer = rpc.serve(CONTROL);
  const supervisor = start({
    ...base,
    launch: {
      cluster: configOf("test", clusterFile.parse(settings), "none"),
      speed: 1,
      distDirectory: "/dist",
      pki: PKI,
    },
    pid: 1,
    rpc,
    controlServer,
    runner: { prepare: async (name) => (message, listener) => startProcess(name, message, listener) },
    localEndpoints: { allocate: () => ({ path: `socket-${++endpointCount}`, token: "token" }), release() {} },
    machines,
    images: { provideImage: async () => undefined },
    hostAccess: { prepareExternalServers: async () => ({ routes: [] }), expose },
    folder: {
      path: "/state",
      store: "/state/store",
      nodes: "/state/nodes",
      volumes: "/state/volumes",
      clearNode() {},
    },
    savedSpeedHistory: savedInMemory(),
    savedMembership: savedInMemory(),
    keptStoreBytes: 0,
  });
  supervisor.ready.catch(() => {});
  onTestFinished(() => {
    machines.close = async () => {};
    return supervisor.stop();
  });
  await controlServer.listen();
  await clock.advance(0);

  const client = network.transportFor(new SimulatedProcess(clock), log).connect(CONTROL);
  const control = (method, request = {}) => client.call(SupervisorService[method], request);
  if (!leavesDeferred) {
    control("status").catch(() => {});
    await clock.advance(0);
  }
  return {
    ...supervisor,
    clock,
    instances,
    hollow,
    connections,
    machines,
    hostPorts,
    control,
    fault: (verb, target, amount = 0) => control("fault", { verb, target, amount }),
    component: (name) => componentClient(name, (method, request) => client.call(method, request)),
    statusOf: async (name) => (await control("status")).components.find((each) => each.name === name),
  };
}
