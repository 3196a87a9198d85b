// The interface between supervision and whatever runs a component: a real process, or a task in the simulator.
import type { Socket } from "node:net";
import type { LaunchMessage } from "#protocol/messages/parent-channel";
import type { RpcEndpoint } from "#protocol/names/endpoint";
import type { Address } from "#protocol/names/network";
import type { NodeConfig } from "#protocol/settings/cluster-config";

/** The machine that a component runs on. `host` is the user's own, outside the cluster's network. */
export type ComponentLocation = "host" | "control-plane" | NodeConfig;

export type ProcessSignal = "SIGTERM" | "SIGKILL" | "SIGSTOP" | "SIGCONT";

export interface ProcessListener {
  readonly onReady: () => void;
  /** Receives a socket that the process hands over, and the address that it is to be connected to. */
  readonly onConnection: (socket: Socket, target: Address) => void;
}

/** A component's process, from one start to the exit that follows. */
export interface RunningProcess {
  /** Resolves with the cause of the exit, in words for the user. */
  readonly exited: Promise<string>;
  /** Undefined until the process has an id, and after it has exited. */
  readonly pid: number | undefined;
  signal(name: ProcessSignal): void;
  /** Hands a socket to the process. Returns false if it was not taken, and the caller must then close it. */
  handConnection(socket: Socket, target: Address): boolean;
}

/** Starts a process. A third-party program, such as NATS, gets no launch message. */
export type StartProcess = (message: LaunchMessage | undefined, listener: ProcessListener) => RunningProcess;

export interface ComponentRunner {
  /** Makes the component's machine ready. The start is a separate step, since a kill may come in between. */
  prepare(name: string, location: ComponentLocation): Promise<StartProcess>;
}

/** Allocates the endpoints on which the supervisor and its components reach each other, wherever they run. */
export interface LocalEndpoints {
  /** Returns an endpoint that has not been used before, with a token of its own. */
  allocate(): RpcEndpoint;
  release(endpoint: RpcEndpoint): void;
}
