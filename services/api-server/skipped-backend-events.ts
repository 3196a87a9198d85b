// Records an Event for each webhook or aggregated API that is skipped, from which drills learn of it.
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { RecentMap } from "#base/recent-map";
import { clusterSeconds, type Moment } from "#base/time";
import { referenceTo } from "#kube/meta";
import { events } from "#kube/resources";
import { BACKEND_SKIPPED } from "#kube/skipped-backends";
import { API_SERVER_USER } from "./auth/user.ts";
import type { BackendDeps } from "./backends/backends.ts";
import type { Core } from "./core/core.ts";

/** Well within an Event's life, so that one exists for as long as the skipping goes on. */
const REPEAT_PERIOD = clusterSeconds(600);
const MAX_REMEMBERED_BACKENDS = 1024;

export function skippedBackendRecorder(
  core: () => Core,
  { clock, log }: ComponentDeps,
): BackendDeps["onSkipped"] {
  const recordedAt = new RecentMap<Moment>(MAX_REMEMBERED_BACKENDS);
  return (owner, message) => {
    const now = clock.now();
    const key = `${owner.metadata.uid} ${message}`;
    const since = recordedAt.get(key);
    if (since && !now.hasElapsed(REPEAT_PERIOD, { since })) return;
    recordedAt.set(key, now);

    const { registry, systemWrites } = core();
    const body = {
      metadata: { generateName: `${owner.metadata.name.slice(0, 200).replace(/[.-]+$/, "")}-` },
      involvedObject: referenceTo(owner),
      type: "Warning",
      reason: BACKEND_SKIPPED,
      message,
      source: { component: "api-server" },
      firstTimestamp: now.timestamp,
      lastTimestamp: now.timestamp,
      count: 1,
    };
    const target = { resource: registry.require(events), namespace: "default", name: "", subresource: "" };
    systemWrites.create({ ...target, user: API_SERVER_USER, body }).catch((error: unknown) => {
      recordedAt.delete(key);
      log.warn({ reason: messageOf(error) }, "cannot record that a backend is skipped");
    });
  };
}
