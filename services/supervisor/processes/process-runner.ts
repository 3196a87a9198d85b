import type { Clock } from "#base/clock";
import { nodeArguments } from "#host/node-arguments";
import type { SupervisorLaunch } from "#protocol/messages/launch";
import { groupOf } from "#protocol/names/component-names";
import { nodeKindOf } from "#protocol/settings/node-kinds";
import { HOLLOW_HOST } from "#protocol/settings/node-pools";
import type { StateFolder } from "#state/state-folder";
import type { ComponentLocation, ComponentRunner, StartProcess } from "../components/component-runner.ts";
import type { CommandWrapper, RealMachines } from "../machines/machines.ts";
import { HOST_MACHINE } from "../machines/plain-machines.ts";
import { SpawnedProcess, type SpawnOptions } from "./spawned-process.ts";

/** Runs each component as a real process on its machine. */
export class ProcessRunner implements ComponentRunner {
  constructor(
    private readonly launch: SupervisorLaunch,
    private readonly folder: StateFolder,
    private readonly machines: RealMachines,
    private readonly clock: Clock,
  ) {}

  async prepare(name: string, location: ComponentLocation): Promise<StartProcess> {
    const machine = this.machineAt(location);
    const { command, readyText } = this.programOf(name);
    const options = {
      command: [...(await machine.commandPrefix()), ...command],
      machine,
      readyText,
      logFile: this.folder.logOf(name),
    };
    return (launchMessage, listener) =>
      new SpawnedProcess({ ...options, launchMessage }, listener, this.clock);
  }

  private machineAt(location: ComponentLocation): CommandWrapper {
    if (location === "host") return HOST_MACHINE;
    return location === "control-plane" ? this.machines.controlPlane : this.machines.machineOf(location);
  }

  private programOf(name: string): Pick<SpawnOptions, "command" | "readyText"> {
    const { cluster, distDirectory, natsServer } = this.launch;
    if (name === "nats" && natsServer !== undefined) {
      return { command: [natsServer, "--config", this.folder.natsConfig], readyText: "Server is ready" };
    }
    const shapes = [...cluster.nodes, ...cluster.pools.map(({ shape }) => shape)];
    const isLarge = name === HOLLOW_HOST || shapes.some((shape) => nodeKindOf(shape).scalesToThousands);
    // The name is the last argument for the sake of people who read `ps`.
    return { command: [process.execPath, ...nodeArguments(distDirectory, groupOf(name), isLarge), name] };
  }
}
