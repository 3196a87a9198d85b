// A readiness probe's initial delay is time for an app to start, and each scenario would wait it out. A stand-in with no
// profile starts at once, so the delay is left out wherever no result can depend on how soon a pod is ready.
import { imagesIn } from "#drill/manifests/images";
import type { Manifest } from "#drill/manifests/manifests";
import { WORKLOAD_KINDS } from "#drill/objects/names";
import { resolveCount } from "#kube/int-or-percent";
import { hasLabels } from "#kube/selectors";
import type { Container, Deployment, PodDisruptionBudget } from "#kube/types";

/** A longer delay is waited out, as it may be a mistake that keeps the workload from starting in time. */
const MAX_DELAY_SECONDS = 60;

// The manifests are not validated yet, so any field may be missing.
const specOf = ({ object }: Manifest): Partial<Deployment["spec"]> => (object as Deployment).spec ?? {};
const containersOf = (manifest: Manifest): readonly Container[] => {
  const containers = specOf(manifest).template?.spec?.containers;
  return Array.isArray(containers) ? (containers as Container[]) : [];
};
const delayOf = (container: Container | null): number => container?.readinessProbe?.initialDelaySeconds ?? 0;
const delaysOf = (manifest: Manifest): number[] =>
  containersOf(manifest)
    .map(delayOf)
    .filter((seconds) => seconds !== 0);
const ofKinds = (manifests: readonly Manifest[], ...kinds: string[]): Manifest[] =>
  manifests.filter(({ resource }) => kinds.includes(resource.kind));

/** The images of a manifest. A workload's init container is left out if it must end, as it is run until it succeeds. */
function imagesOf(manifest: Manifest): string[] {
  if (!WORKLOAD_KINDS.includes(manifest.resource.kind)) return imagesIn(manifest.object);
  const sidecars = [specOf(manifest).template?.spec?.initContainers]
    .flat()
    .filter((each) => each?.restartPolicy);
  return imagesIn([containersOf(manifest), sidecars]);
}

/** Whether the budget keeps a drain from evicting all of the Deployment's pods, when it has that many or more. */
function keepsOnePod({ object }: Manifest, deployment: Manifest, count: number): boolean {
  const { metadata, spec: { selector, minAvailable, maxUnavailable } = {} } =
    object as Partial<PodDisruptionBudget>;
  const selectsIt =
    metadata?.namespace === deployment.object.metadata.namespace &&
    selector?.matchLabels !== undefined &&
    selector.matchExpressions === undefined &&
    hasLabels(selector.matchLabels, specOf(deployment).template?.metadata?.labels);
  const kept =
    count - resolveCount(maxUnavailable ?? count, count, "up") + resolveCount(minAvailable ?? 0, count, "up");
  return selectsIt && kept >= 1;
}

/**
 * Whether a rollout or a drain may end all old pods while the first new one starts, so that a quick start could hide the
 * outage. There is no such race where a new pod is made only once the last old one is terminating.
 */
function mayRace(deployment: Manifest, manifests: readonly Manifest[]): boolean {
  const { replicas = 1, strategy } = specOf(deployment);
  const isAutoscaled = ofKinds(manifests, "HorizontalPodAutoscaler", "ScaledObject").length > 0;
  const least = isAutoscaled ? 1 : replicas;
  if (resolveCount(strategy?.rollingUpdate?.maxUnavailable ?? 0, least, "down") >= least) return true;
  if (replicas === 1 && !isAutoscaled) return false;
  const budgets = ofKinds(manifests, "PodDisruptionBudget");
  return !budgets.some((budget) => keepsOnePod(budget, deployment, Math.max(2, least)));
}

function hasShortDelays(deployment: Manifest): boolean {
  const delays = delaysOf(deployment);
  // The first probe comes up to a period after the delay, and must still be within the deadline.
  const periods = containersOf(deployment).map((each) => each?.readinessProbe?.periodSeconds ?? 10);
  const mostSeconds = Math.min(
    MAX_DELAY_SECONDS,
    (specOf(deployment).progressDeadlineSeconds ?? 600) - 2 * Math.max(...periods),
  );
  return (
    delays.length > 0 &&
    delays.every((seconds) => Number.isInteger(seconds) && seconds > 0 && seconds <= mostSeconds)
  );
}

function withoutDelays(manifest: Manifest): Manifest {
  // YAML anchors may have made one object of two probes, which a copy through JSON parts again.
  const object = JSON.parse(JSON.stringify(manifest.object)) as Manifest["object"];
  for (const container of containersOf({ ...manifest, object }))
    Object.assign(container?.readinessProbe ?? {}, { initialDelaySeconds: undefined });
  return { ...manifest, object };
}

/** The note on a Deployment, as it is written, that ran without its delays. */
export const readinessDelayNote = (written: Manifest): string =>
  `Its readinessProbe ran without its initialDelaySeconds: ${Math.max(...delaysOf(written))}, as the stand-in starts at once and calls nothing.`;

/**
 * The manifests to apply, in the same order. Those that have not changed are the same objects. `isPlainStandIn` says
 * whether an image runs as a stand-in to which the cluster file gives no profile.
 */
export function withoutReadinessDelays(
  manifests: readonly Manifest[],
  isPlainStandIn: (image: string) => boolean,
): readonly Manifest[] {
  const setsProfile = ({ object }: Manifest): boolean => JSON.stringify(object).includes("KUBEDRILL_");
  if (manifests.some(setsProfile) || !manifests.flatMap(imagesOf).every(isPlainStandIn)) return manifests;
  // A quota counts old pods that are still stopping, so the pace of a rollout decides what it refuses.
  if (ofKinds(manifests, "ResourceQuota").length > 0) return manifests;
  return manifests.map((manifest) =>
    manifest.resource.kind === "Deployment" && hasShortDelays(manifest) && !mayRace(manifest, manifests)
      ? withoutDelays(manifest)
      : manifest,
  );
}
