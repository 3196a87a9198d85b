import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { realMs, realSeconds } from "#base/time";
import { agentOf } from "#protocol/names/component-names";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import { shutdownSecondsOf } from "#protocol/settings/kubelet";
import type { Components } from "../../components/components.ts";

/** How long past its grace periods an agent may hold up a shutdown. It needs two seconds for its last reports. */
const AGENT_MARGIN_SECONDS = 5;

interface Shutdown {
  /** Resolves when the node's power is to be cut. */
  readonly due: Promise<void>;
  readonly ended: Promise<void>;
  readonly end: () => void;
}

/** The nodes that are shutting down and still have power. */
export class Shutdowns {
  private readonly byNode = new Map<string, Shutdown>();

  constructor(
    private readonly components: Components,
    private readonly deps: Pick<ComponentDeps, "clock" | "log">,
  ) {}

  has(node: string | undefined): boolean {
    return this.byNode.has(node ?? "");
  }

  /** Tells the node's agent. With a notice, the power is cut when that runs out, whatever the agent has done by then. */
  begin(node: NodeConfig, noticeMs: number): void {
    const { clock, log } = this.deps;
    const limit = realSeconds(noticeMs / 1000 + shutdownSecondsOf(node) + AGENT_MARGIN_SECONDS);
    const agent = this.components.get(agentOf(node.name))?.client(limit);
    // An agent that is down or that dies holds nothing up, as a kubelet's inhibitor lock ends with it.
    const answered = (async () => agent?.shutDownNode(noticeMs))().catch((error: unknown) =>
      log.info({ node: node.name, reason: messageOf(error) }, "the agent did not finish its shutdown"),
    );
    let end = (): void => {};
    const ended = new Promise<void>((resolve) => (end = resolve));
    const due = noticeMs > 0 ? clock.atMost(realMs(noticeMs), ended) : answered;
    this.byNode.set(node.name, { due, ended, end });
  }

  /**
   * Calls back when the node's present shutdown is due to end. `isCurrent` tells whether it still is, or whether the
   * node has lost its power some other way.
   */
  whenDue(node: string, callback: (isCurrent: () => boolean) => void): void {
    const shutdown = this.byNode.get(node);
    void shutdown?.due.then(() => callback(() => this.byNode.get(node) === shutdown));
  }

  /** Notes that nodes have lost their power. */
  end(nodes: readonly NodeConfig[]): void {
    for (const { name } of nodes) {
      this.byNode.get(name)?.end();
      this.byNode.delete(name);
    }
  }

  async untilEnded(nodes: readonly NodeConfig[]): Promise<void> {
    await Promise.all(nodes.flatMap(({ name }) => this.byNode.get(name)?.ended ?? []));
  }
}
