import { groupBy } from "#base/collections";
import { during, type RecordedPod, type Timeline, type Window } from "#record/record";

/** The exit of a container that its kubelet killed because a probe had failed. */
export interface ProbeKill {
  readonly atMs: number;
  readonly pod: RecordedPod;
  readonly container: string;
  readonly probe: "liveness" | "startup";
  /** The message of the probe's last failure, if it was recorded. */
  readonly failure?: string;
}

/** The message of the kubelet's Killing event, from pkg/kubelet/kuberuntime/kuberuntime_manager.go. */
const KILLING = /^Container (\S+) failed (liveness|startup) probe/;
/** The exit codes of a process that stopped on SIGTERM, or was killed by SIGTERM or SIGKILL. */
const STOPPED_CODES = [0, 137, 143];

/** The exits in the window that a failed probe accounts for. */
export function probeKillsOf(timeline: Timeline, pods: readonly RecordedPod[], window: Window): ProbeKill[] {
  const eventsOf = groupBy(timeline.events, ({ about }) => about);
  return pods.flatMap((pod) =>
    pod.containers.flatMap(({ name, exits }) =>
      during(exits, window).flatMap((exit): ProbeKill[] => {
        const fromMs = exits[exits.indexOf(exit) - 1]?.atMs ?? pod.states[0]?.atMs ?? 0;
        // An event can reach the API after the exit that it announces.
        const events = during(eventsOf.get(pod.id) ?? [], { fromMs, toMs: exit.atMs + 1000 });
        const killing = events.findLast(({ message }) => KILLING.exec(message)?.[1] === name);
        if (!killing || exit.reason === "OOMKilled") return [];
        if (!STOPPED_CODES.includes(exit.exitCode) && killing.atMs < fromMs + 1000) return [];
        const probe = killing.message.includes("failed startup") ? "startup" : "liveness";
        const failure = events.findLast(
          ({ reason, message }) => reason === "Unhealthy" && message.toLowerCase().includes(`${probe} probe`),
        );
        return [{ atMs: exit.atMs, pod, container: name, probe, failure: failure?.message }];
      }),
    ),
  );
}
