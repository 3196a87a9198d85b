import type { ComponentDeps } from "#base/component-deps";
import type { FaultOptions } from "#faults/options";
import type { FaultVerb } from "#faults/table";
import type { CheckedRequest } from "#faults/request";
import { componentsOn } from "#protocol/names/component-names";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import type { Components } from "../../components/components.ts";
import type { SupervisedProcess } from "../../components/supervised-process.ts";
import type { Machines } from "../../machines/machines.ts";
import type { NodeOutages } from "./node-outages.ts";
import type { Shutdowns } from "./shutdowns.ts";

/** The nodes and processes that a fault is done to. The nodes' own processes are among `processes`. */
export interface Selection {
  readonly nodes: readonly NodeConfig[];
  readonly processes: readonly SupervisedProcess[];
}

/** The parts of the supervisor that an effect acts through. */
export interface EffectContext extends Pick<ComponentDeps, "clock" | "log"> {
  readonly components: Components;
  readonly machines: Machines;
  readonly outages: NodeOutages;
  readonly shutdowns: Shutdowns;
}

/** The processes whose state changed. When a node changes, all of its processes count as changed. */
type Changed = readonly SupervisedProcess[];

/** The effect of one fault of the table on processes and links. Only `apply` and `undo` are required. */
export interface FaultEffect {
  /** `amount` is the value of the fault's parameter, if it has one. */
  apply(
    selection: Selection,
    context: EffectContext,
    amount: number,
    options: FaultOptions,
  ): Changed | Promise<Changed>;
  undo(selection: Selection, context: EffectContext): Changed | Promise<Changed>;
  /** The text that `status` lists among a process's impairments. A fault that shows as its state needs none. */
  impairmentOf?(process: SupervisedProcess, context: EffectContext): string | undefined;

  /** Chooses the processes to apply the fault to, if they differ from those that the target names. */
  select?(target: string, named: Selection, context: EffectContext): Changed;
  /** Chooses the processes that the remedy goes to, if they differ from those that the target names. */
  selectToUndo?(target: string, named: Selection, context: EffectContext): Changed;
  /** The processes that the fault log lists for a change, if more are affected than were changed. */
  affectedBy?(changed: Changed, context: EffectContext): Changed;
  /** Applies a fault that is in force to the processes of a new node, if it covers them. */
  extendTo?(added: readonly SupervisedProcess[], request: CheckedRequest): Changed;
  /** The other faults that this one has ended on what it changed. Their timers then do nothing. */
  supersedes?(changed: Selection): readonly FaultVerb[];
  /** Waits until the remedy has taken effect. Other faults may be applied meanwhile. */
  untilUndone?(changed: Changed, context: EffectContext): Promise<void>;
  /** Set if the fault on a node is no more than the fault on each of its processes, which can end separately. */
  readonly isPerProcess?: boolean;
  /** Set if the fault begins a shutdown on each node. `--for` then counts from the node's power-off. */
  readonly endsInPowerOff?: boolean;
}

/** Builds a test for whether a process belongs to one of the nodes. There can be thousands of both. */
export function isOnAnyOf(nodes: readonly NodeConfig[]): (process: SupervisedProcess) => boolean {
  const names = new Set(nodes.flatMap(({ name }) => componentsOn(name)));
  return ({ name }) => names.has(name);
}
