import type { Clock } from "#base/clock";
import { realSeconds } from "#base/time";
import type { Probe } from "#kube/types";
import type { ProbeKind } from "#protocol/messages/probe-streak";
import type { ProbeOutcome, Prober, ProbeTarget } from "../probes/prober.ts";
import { probeOutcome } from "./behaviour.ts";
import type { HollowRuntimeClient } from "./runtime-client.ts";

/** Answers the probes of hollow containers from their scripted behaviour. HTTP hooks succeed at once. */
export class HollowProber implements Prober {
  /** `clock` is the agent's. */
  constructor(
    private readonly runtime: Pick<HollowRuntimeClient, "behaviourOf">,
    private readonly clock: Clock,
  ) {}

  async probe(
    kind: ProbeKind,
    probe: Probe,
    { instanceId, container }: ProbeTarget,
    signal: AbortSignal,
  ): Promise<ProbeOutcome> {
    const behaviour = this.runtime.behaviourOf(instanceId);
    if (!behaviour) return { result: "error", message: "the container is gone" };
    const outcome = probeOutcome(behaviour, { kind, probe, container }, this.clock.now().epochMs);
    if (outcome) return outcome;
    const seconds = probe.timeoutSeconds || 1;
    await this.clock.sleep(realSeconds(seconds), signal).catch(() => {});
    return { result: "failure", message: `the hollow container is hung: no answer within ${seconds}s` };
  }

  callHook(): Promise<void> {
    return Promise.resolve();
  }
}
