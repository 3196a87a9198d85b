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
/** A container in a crash loop logs the same lines in each run. */
const MAX_LOGS_PER_CONTAINER = 2;
const READ_TIMEOUT = realSeconds(5);

/** The latest log of each container name among the pods. The pods of one workload tend to fail in the same way. */
export function latestLogsOf(
  { logs }: Timeline,
  pods: readonly RecordedPod[],
  sinceMs: number,
): ContainerLog[] {
  const own = logs.filter(({ pod, atMs }) => atMs >= sinceMs && pods.some(({ id }) => id === pod));
  return [...new Map(own.map((log) => [log.container, log])).values()];
}

export class ContainerLogs {
  private readonly pendingReads = new Set<Promise<void>>();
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
    // A container that restarts is read once its exit is in `lastState`, as its previous log then stays the same.
    const previous = pod.spec.restartPolicy !== "Never";
    const exitOf = (status?: ContainerStatus): ContainerStateTerminated | undefined =>
      (previous ? status?.lastState : status?.state)?.terminated;
    for (const status of containerStatusesOf(pod)) {
      const end = exitOf(status);
      const old = before && containerStatusesOf(before).find(({ name }) => name === status.name);
      if (!end?.containerID || end.containerID === exitOf(old)?.containerID) continue;
      if ((end.exitCode === 0 && !previous) || end.reason === "ContainerStatusUnknown") continue;
      if (this.wasCrashedOnPurpose(pod, end)) continue;
      const key = `${pod.metadata.uid}/${status.name}`;
      const count = this.counts.get(key) ?? 0;
      if (count >= MAX_LOGS_PER_CONTAINER) continue;
      this.counts.set(key, count + 1);
      void this.readLog(pod.metadata, status.name, { exitCode: end.exitCode, previous });
    }
  }

  /** Resolves once the logs that were asked for are in the timeline. */
  async flush(): Promise<void> {
    await Promise.all(this.pendingReads);
  }

  /** The latest logs of the containers that failed in these pods. If none failed, those of a pod that is not ready. */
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
    await Promise.all(pod.containers.map((container) => this.readLog(name, container.name, {})));
    return latestLogsOf(this.timeline, [pod], sinceMs);
  }

  /** Whether a step killed the container. It has then not failed, and its log does not say why it exited. */
  private wasCrashedOnPurpose(
    { metadata }: Pod,
    { exitCode, finishedAt = "" }: ContainerStateTerminated,
  ): boolean {
    const exitedMs = epochMsOf(finishedAt);
    return (
      exitCode === 137 &&
      this.timeline.steps.some(
        ({ type, atMs, toMs = Infinity, injected }) =>
          type === "inject" &&
          (!injected || (injected.fault === "crash" && injected.pods.includes(metadata.name))) &&
          exitedMs > atMs - 1000 &&
          exitedMs <= toMs,
      )
    );
  }

  /** Reads a log into the timeline. A log that cannot be read, as from a dead node, is left out. */
  private readLog(
    pod: ObjectName,
    container: string,
    { exitCode, previous }: { exitCode?: number; previous?: boolean },
  ): Promise<void> {
    const { api, clock, timeline, redactor } = this;
    if (timeline.logs.length + this.pendingReads.size >= MAX_LOGS) return Promise.resolve();
    const query = { container, tailLines: String(MAX_LINES), previous: String(Boolean(previous)) };
    const read = clock
      .within(READ_TIMEOUT, () => Promise.all([api.logs(pod, query), api.list(secrets, pod.namespace)]))
      .then(([text, all]) => {
        // The watch on Secrets may lag behind this log. Lines are cut after redaction, so that no value is cut in two.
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
      .finally(() => this.pendingReads.delete(read));
    this.pendingReads.add(read);
    return read;
  }
}
