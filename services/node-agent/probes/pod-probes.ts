import { lastingContainers } from "#kube/pods";
import type { Container } from "#kube/types";
import type { ProbeStreak } from "#protocol/messages/probe-streak";
import { announce, type PodContext } from "../pods/pod-context.ts";
import { healthOf, liveRunOf } from "../pods/pod-state.ts";
import type { Sandbox } from "../runtime/pod-view.ts";
import type { Run } from "../runtime/runs.ts";
import { ContainerProbes, probeEvent, type ProbeListener } from "./container-probes.ts";
import { withResult } from "./probe-history.ts";

/** Keeps one pod's running containers probed, and writes what it finds into the pod's state. */
export class PodProbes {
  history: readonly ProbeStreak[] = [];
  private readonly byRun = new Map<string, ContainerProbes>();

  constructor(
    private readonly context: PodContext,
    private readonly onHealthChange: () => void,
  ) {}

  /** Begins with the runs that are new in the state, and forgets those that are over. */
  follow(): void {
    const { state } = this.context;
    const live = new Set<string>();
    for (const container of lastingContainers(state.pod.spec)) {
      const run = liveRunOf(state, container);
      if (!run || !state.sandbox) continue;
      live.add(run.id);
      const probed = container.startupProbe ?? container.readinessProbe ?? container.livenessProbe;
      if (probed && !this.byRun.has(run.id))
        this.byRun.set(run.id, this.begin(container, run, state.sandbox));
    }
    for (const id of [...this.byRun.keys(), ...state.health.keys()]) {
      if (live.has(id)) continue;
      this.stop(id);
      this.byRun.delete(id);
      state.health.delete(id);
    }
  }

  stop(runId: string): void {
    this.byRun.get(runId)?.stop();
  }

  keepOnlyReadiness(): void {
    for (const probes of this.byRun.values()) probes.keepOnlyReadiness();
  }

  private begin(container: Container, run: Run, sandbox: Sandbox): ContainerProbes {
    const { node, state, metrics } = this.context;
    const listener: ProbeListener = {
      onOutcome: (kind, outcome, seconds) => {
        metrics?.countProbe(container.name, kind, outcome, seconds);
        const message = "message" in outcome ? outcome.message : "";
        const result = { runId: run.id, container: container.name, kind, result: outcome.result, message };
        this.history = withResult(this.history, result, node.clock.now().epochMs);
        const event = probeEvent(kind, outcome);
        if (event) announce(this.context, event, container);
      },
      onHealth: (health) => {
        state.health.set(run.id, health);
        this.onHealthChange();
      },
    };
    const target = { runId: run.id, container, sandbox };
    return new ContainerProbes(target, run.startedAtMs, healthOf(state, container, run), listener, node);
  }
}
