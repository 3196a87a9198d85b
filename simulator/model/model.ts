// The model of a simulated cluster's runtimes, network and traffic. See docs/simulation-model.md.
import type { Capability } from "#driver/capabilities";
import { pods, services } from "#kube/resources";
import { podNetworkOf } from "#pod-network/networks";
import { HollowRuntimeClient } from "../../services/node-agent/hollow/runtime-client.ts";
import { RealProber } from "../../services/node-agent/probes/real-prober.ts";
import { processRuntimeTraits, standInEvents } from "../../services/node-agent/runtime/process-traits.ts";
import type { RuntimeTraits } from "../../services/node-agent/runtime/traits.ts";
import { TrafficEnforcer } from "../../services/supervisor/faults/traffic/traffic-enforcer.ts";
import type { ClusterModel, ModelDeps } from "../cluster-model.ts";
import { ModelTime } from "./common/model-time.ts";
import { Loads } from "./load/loads.ts";
import { apiServerCalls } from "./network/api-server-calls.ts";
import { Ingress } from "./network/ingress.ts";
import { Links } from "./network/links.ts";
import { Network } from "./network/network.ts";
import { NO_THROTTLE, PacketFaults } from "./network/packet-faults.ts";
import { Policies } from "./network/policies.ts";
import { startProxy } from "./network/proxy.ts";
import { Routes } from "./network/routes.ts";
import { ModelledProber } from "./pods/prober.ts";
import { Programs } from "./pods/programs.ts";
import { ModelledRuntime } from "./pods/runtime.ts";
import type { Volume } from "./pods/shell/files.ts";

/** What the model adds to the capabilities that the real components give the simulated driver. */
export const MODEL_CAPABILITIES: readonly Capability[] = ["inject", "load"];

/** The faults on traffic that the model lacks, each with the reason. */
export const refusedTrafficFaults = (verbs: ReadonlySet<string>): ReadonlyMap<string, string> =>
  new Map(verbs.has("throttle") ? [["throttle", NO_THROTTLE]] : []);

const MODELLED_TRAITS: RuntimeTraits = {
  ...processRuntimeTraits("simulated"),
  requestsTokens: false,
  substitutionEvents: (created) => (created.image.standIn ? standInEvents(created, "; it is simulated") : []),
};

export function createModel({
  clock,
  random,
  cluster,
  informers,
  nodes,
  isReachable,
}: ModelDeps): ClusterModel {
  const time = new ModelTime(clock);
  const runtimes = new Map<string, ModelledRuntime>();
  const clients = new Map<string, HollowRuntimeClient>();
  const doubtProbes = (): void => {
    for (const runtime of runtimes.values()) for (const container of runtime.running()) container.doubt();
  };
  const faults = new PacketFaults({ time, random, nodes, onChange: doubtProbes });
  const links = new Links(faults, new Policies(informers, time));
  const zoneOf = (name: string): string | undefined => nodes().find((node) => node.name === name)?.zone;
  const network = new Network(links, new Routes(random, zoneOf), time.agenda, random, cluster.hostPorts);
  const ingress = new Ingress(network, time);
  const loads = new Loads({ time, network, ingress, services: informers.of(services) });
  const shared = {
    cluster,
    time,
    network,
    images: new Programs(cluster),
    pods: informers.of(pods),
    persistentVolumes: new Map<string, Volume>(),
  };

  return {
    hasKernelRules: true,
    podCalls: apiServerCalls(network, time),
    createTrafficEnforcer: (deps) => new TrafficEnforcer(deps, faults),

    startRuntime(node, deps, process) {
      // The clock is not the process's, since containers run on while their runtime is paused.
      const runtime = new ModelledRuntime(node, { ...shared, clock, random: deps.random });
      runtimes.set(node.name, runtime);
      clients.get(node.name)?.connect(runtime);
      process.closeOnKill(() => {
        runtime.kill();
        runtimes.delete(node.name);
        clients.get(node.name)?.connect(undefined);
      });
      deps.handle({
        injectFault: (request) => runtime.inject(request),
        setPodsFrozen: (frozen) => runtime.freeze(frozen),
        listContainers: () => runtime.readings(),
      });
      return Promise.resolve();
    },

    agentParts(node, deps, process) {
      const { state } = process;
      const runtime = new HollowRuntimeClient(state);
      clients.set(node.name, runtime);
      runtime.connect(runtimes.get(node.name));
      process.closeOnKill(() => {
        runtime.connect(undefined);
        clients.delete(node.name);
      });
      const prober = new ModelledProber({
        node,
        state,
        time,
        network,
        execProber: new RealProber(runtime, podNetworkOf(cluster), deps.clock),
        containerOf: (id) => runtimes.get(node.name)?.container(id),
      });
      return { runtime, prober, traits: MODELLED_TRAITS };
    },

    startProxy: (deps, process) => startProxy(deps, process, network, time),
    startIngress: (deps, process) => ingress.start(deps, process),

    updateReachability() {
      const unreachable = new Set(nodes().flatMap(({ name }) => (isReachable(name) ? [] : name)));
      time.change(() => (links.unreachable = unreachable), "abrupt");
    },

    load: (plan, signal) => loads.run(plan, signal),
    setLoadRate: (id, ratePerSecond) => loads.setRate(id, ratePerSecond),
    splitLoadResults: () => loads.splitResults(),
  };
}
