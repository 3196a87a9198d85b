// The driver whose clusters are real processes on this machine.
import { availableParallelism } from "node:os";
import type { Clock } from "#base/clock";
import type { Random } from "#base/random";
import { clusterNamed } from "#client/handle";
import { KubeClient } from "#client/kube-client";
import { SupervisorClient } from "#client/supervisor-client";
import { configOf, type ClusterSettings } from "#cluster-file/schema";
import { ALL_CAPABILITIES } from "#driver/capabilities";
import type { ClusterDriver, ClusterRequest, StartedCluster } from "#driver/cluster-driver";
import { nodesTakePods } from "#driver/readiness";
import { startClientCommand } from "./client-commands.ts";
import { refusedTrafficFaults } from "./preflight/traffic-faults.ts";
import { startCluster } from "./start-cluster.ts";
import { stopCluster } from "./stop-cluster.ts";
import { writeThrowawayOwner } from "./throwaway-owner.ts";

export interface LiveCluster extends StartedCluster {
  /** The path of the cluster's kubeconfig. */
  readonly kubeconfig: string;
}

export class LiveDriver implements ClusterDriver<LiveCluster> {
  readonly name = "live";
  readonly capabilities = ALL_CAPABILITIES;

  constructor(
    readonly clock: Clock,
    readonly random: Random,
  ) {}

  refusedTrafficFaults(
    verbs: ReadonlySet<string>,
    settings: ClusterSettings,
    remark: (text: string) => void,
  ): Promise<ReadonlyMap<string, string>> {
    return refusedTrafficFaults(verbs, settings, clusterNamed("drill").folder, remark);
  }

  async start({ namePrefix, settings, ...request }: ClusterRequest): Promise<LiveCluster> {
    const { clock } = this;
    const handle = clusterNamed(`${namePrefix}-${this.random.hex(8)}`);
    const { name, folder } = handle;
    const dispose = async (): Promise<void> => {
      await stopCluster(folder, clock);
      folder.clear({ keepData: false });
    };
    try {
      writeThrowawayOwner(folder, clock);
      const started = await startCluster(handle, settings, { ...request, clock, throwaway: true });
      const api = new KubeClient(folder);
      const nodeNames = configOf(name, settings, "none").nodes.map((node) => node.name);
      await nodesTakePods(api, nodeNames, clock);
      const control = new SupervisorClient(handle, clock);
      return {
        name,
        api,
        control,
        clock,
        sharedCpuCount: availableParallelism(),
        imageStore: started?.config.imageStore,
        commands: {
          run: async (command, onOutput) =>
            startClientCommand(command, { enter: await control.commandPrefix(), folder, clock }, onOutput),
          async exec(command, onOutput) {
            const { execInPod, execPathOf } = await import("#client/pod-exec");
            return execInPod(api.optionsFor(execPathOf(command)), onOutput);
          },
        },
        kubeconfig: folder.kubeconfig,
        dispose,
      };
    } catch (error) {
      await dispose();
      throw error;
    }
  }
}
