import type { Clock } from "#base/clock";
import type { RunState } from "#base/run-state";
import { realSeconds } from "#base/time";
import type { RequestSender } from "#component/api-stream";
import { pods } from "#kube/resources";
import type { ContainerSpecInit, ContainerStatus } from "#proto/node";
import { HollowRuntimeClient } from "./runtime-client.ts";

/** Containers must start even while the API server does not answer. */
const MAX_WAIT = realSeconds(1);

/**
 * Holds each container's start until the agent's writes of pods have been answered. A real container takes longer to
 * start than a write takes, and one that started sooner would have its statuses merged into fewer writes.
 */
export class PacedRuntimeClient extends HollowRuntimeClient {
  private openWrite: Promise<unknown> | undefined;

  /** `runState` and `clock` are the agent's. */
  constructor(
    runState: RunState,
    private readonly clock: Clock,
  ) {
    super(runState);
  }

  /** Wraps the agent's sender, to learn of its writes. */
  observe(sender: RequestSender): RequestSender {
    return {
      send: (request) => {
        const reply = sender.send(request);
        if (request.resource !== pods.id) return reply;
        const forget = (): void => {
          if (this.openWrite === answered) this.openWrite = undefined;
        };
        const answered = reply.then(forget, forget);
        this.openWrite = answered;
        return reply;
      },
    };
  }

  override async startContainer(spec: ContainerSpecInit): Promise<ContainerStatus> {
    if (this.openWrite) await this.clock.atMost(MAX_WAIT, this.openWrite);
    return super.startContainer(spec);
  }
}
