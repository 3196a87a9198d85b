// Keeps the logs of containers that fail, since the cluster is gone by the time that anyone reads the report.
import type { Clock } from "#base/clock";
import { epochMsOf, realSeconds } from "#base/time";
import type { KubeApi } from "#driver/kube-api";
import { isTerminating, type ObjectName } from "#kube/meta";
import { containerStatusesOf } from "#kube/pods";
import { secrets } from "#kube/resources";
import type { ContainerStateTerminated, ContainerStatus, Pod } from "#kube/types";
import type { Redactor } from "../redaction/redactor.ts";
import { idOf, stateNow, type ContainerLog, type RecordedPod, type Timeline } from "../record.ts";

const MAX_LINES = 50;
const MAX_LINE_LENGTH = 1000;
const MAX_LOGS = 200;
/** A crash loop says the same each time. */
const MAX_LOGS_PER_CONTAINER = 2;
const READ_LIMIT = realSeconds(5);

/** One for each container's name, since a workload's pods fail alike. */
export function latestLogsOf(
  { logs }: Timeline,
  pods: readonly RecordedPod[],
  sinceMs: number,
): ContainerLog[] {
  const own = logs.filter(({ pod, atMs }) => atMs >= sinceMs && pods.some(({ id }) => id === pod));
  return [...new Map(own.map((log) => [log.container, log])).values()];
}

export class ContainerLogs {
  private readonly reading = new Set<Promise<void>>();
  private readonly counts = new Map<string, number>();

  constructor(
    private readonly timeline: Timeline,
    private readonly api: KubeApi,
    private readonly clock: Clock,
    private readonly redactor: Redactor,
  ) {}

  /** Reads the log of each container that has newly failed. */
  notePod(before: Pod | undefined, pod: Pod): void {
    if (isTerminating(pod)) return;
    // One that restarts is read once its end is the previous state, which then stays put.
    const previous = pod.spec.restartPolicy !== "Never";
    const endOf = (status?: ContainerStatus): ContainerStateTerminated | undefined =>
      (previous ? status?.lastState : status?.state)?.terminated;
    for (const status of containerStatusesOf(pod)) {
      const end = endOf(status);
      const old = before && containerStatusesOf(before).find(({ name }) => name === status.name);
      if (!end?.containerID || end.containerID === endOf(old)?.containerID) continue;
      if ((end.exitCode === 0 && !previous) || end.reason === "ContainerStatusUnknown") continue;
      if (this.wasCrashedOnPurpose(pod, end)) continue;
      const key = `${pod.metadata.uid}/${status.name}`;
      const count = this.counts.get(key) ?? 0;
      if (count >= MAX_LOGS_PER_CONTAINER) continue;
      this.counts.set(key, count + 1);
      void this.keep(pod.metadata, status.name, { exitCode: end.exitCode, previous });
    }
  }

  /** Resolves once the logs that were asked for are in the timeline. */
  async flush(): Promise<void> {
    await Promise.all(this.reading);
  }

  /** The latest logs of the containers that failed in these pods, or else of those that are not ready. */
  async of(pods: readonly RecordedPod[], sinceMs: number): Promise<ContainerLog[]> {
    await this.flush();
    const failed = latestLogsOf(this.timeline, pods, sinceMs).filter(
      ({ exitCode }) => exitCode !== undefined,
    );
    return failed.length > 0 ? failed : this.ofRunning(pods.filter((pod) => stateNow(pod) !== "ready"));
  }

  /** Reads the logs of the first of these pods that runs. */
  async ofRunning(pods: readonly RecordedPod[]): Promise<ContainerLog[]> {
    const pod = pods.find((each) => /^(starting|ready|unready)$/.test(stateNow(each) ?? ""));
    if (!pod) return [];
    const sinceMs = this.clock.now().epochMs;
    const name = { namespace: pod.id.split("/")[0], name: pod.name };
    await Promise.all(pod.containers.map((container) => this.keep(name, container.name, {})));
    return latestLogsOf(this.timeline, [pod], sinceMs);
  }

  /** A container that a step killed has not failed, and its log says nothing of why it ended. */
  private wasCrashedOnPurpose(
    { metadata }: Pod,
    { exitCode, finishedAt = "" }: ContainerStateTerminated,
  ): boolean {
    const endedMs = epochMsOf(finishedAt);
    return (
      exitCode === 137 &&
      this.timeline.steps.some(
        ({ type, atMs, toMs = Infinity, injected }) =>
          type === "inject" &&
          (!injected || (injected.fault === "crash" && injected.pods.includes(metadata.name))) &&
          endedMs > atMs - 1000 &&
          endedMs <= toMs,
      )
    );
  }

  /** A log that cannot be read, as from a dead node, is left out. */
  private keep(
    pod: ObjectName,
    container: string,
    { exitCode, previous }: { exitCode?: number; previous?: boolean },
  ): Promise<void> {
    const { api, clock, timeline, redactor } = this;
    if (timeline.logs.length + this.reading.size >= MAX_LOGS) return Promise.resolve();
    const query = { container, tailLines: String(MAX_LINES), previous: String(Boolean(previous)) };
    const read = clock
      .within(READ_LIMIT, () => Promise.all([api.logs(pod, query), api.list(secrets, pod.namespace)]))
      .then(([text, all]) => {
        // The watch on Secrets may trail this log. Lines are cut afterwards, so that no value is cut in two.
        for (const secret of all) redactor.hideSecret(secret);
        const lines = redactor
          .redact(text, "log")
          .trimEnd()
          .split("\n")
          .filter((line, at) => line !== "" || at > 0);
        timeline.logs.push({
          atMs: clock.now().epochMs,
          pod: idOf("Pod", pod),
          container,
          exitCode,
          lines: lines.map((line) => line.slice(0, MAX_LINE_LENGTH)),
        });
      })
      .catch(() => {})
      .finally(() => this.reading.delete(read));
    this.reading.add(read);
    return read;
  }
}
