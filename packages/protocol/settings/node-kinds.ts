// The kinds of node, and what each can do. Shared code asks for a capability here, and never for a kind by name.
import type { Node } from "#kube/types";
import { FIRST_HOLLOW_INDEX, isHollowPodIp, MAX_HOLLOW_NODES, MAX_NODES } from "../names/network.ts";
import { isHollowNode } from "./node-traits.ts";

export interface NodeKind {
  /** The word for the kind in messages, as in "a hollow node". */
  readonly name: string;
  /** The words for several such nodes in messages. */
  readonly plural: string;
  /** The start of a default node name, before its number. */
  readonly namePrefix: string;
  /** Whether the node's containers are processes, with logs, streams, ports and measured usage. */
  readonly runsPrograms: boolean;
  /** Whether traffic can be routed to the node and its pods. */
  readonly isReachable: boolean;
  /** Whether the node has a machine of its own, which a fault can unplug or power off. */
  readonly hasMachine: boolean;
  /** Whether a cluster may have thousands of such nodes, so that its components need large heaps. */
  readonly scalesToThousands: boolean;
  /** The time that each node adds to the limit on a cluster's start. */
  readonly startTimeoutSeconds: number;
  /** The indexes that such nodes may have. A node's index decides its addresses. */
  readonly indexes: { readonly first: number; readonly count: number };
}

const REAL: NodeKind = {
  name: "real",
  plural: "nodes",
  namePrefix: "node",
  runsPrograms: true,
  isReachable: true,
  hasMachine: true,
  scalesToThousands: false,
  startTimeoutSeconds: 2,
  indexes: { first: 1, count: MAX_NODES },
};

const HOLLOW: NodeKind = {
  name: "hollow",
  plural: "hollow nodes",
  namePrefix: "hollow",
  runsPrograms: false,
  isReachable: false,
  hasMachine: false,
  scalesToThousands: true,
  startTimeoutSeconds: 0.1,
  indexes: { first: FIRST_HOLLOW_INDEX, count: MAX_HOLLOW_NODES },
};

export const NODE_KINDS: readonly NodeKind[] = [REAL, HOLLOW];

/** Gives the kind of a node from its settings, or from a pool's. */
export const nodeKindOf = ({ hollow }: { readonly hollow?: boolean | null }): NodeKind =>
  hollow ? HOLLOW : REAL;

/** Gives the kind of a Node from what its agent reports. */
export const nodeKindOfObject = (node: Node): NodeKind => (isHollowNode(node) ? HOLLOW : REAL);

/** Gives the kind of the node that a pod with this address is on. */
export const nodeKindOfPodIp = (ip: string): NodeKind => (isHollowPodIp(ip) ? HOLLOW : REAL);
