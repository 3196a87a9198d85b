// A readiness probe's initial delay is time for an app to start, and each scenario would wait it out. A stand-in with no
// profile starts at once. Where only such stand-ins run, nothing can depend on the wait, so it is left out.
import { imagesIn } from "#drill/manifests/images";
import type { Manifest } from "#drill/manifests/manifests";
import { WORKLOAD_KINDS } from "#drill/objects/names";
import { resolveCount } from "#kube/int-or-percent";
import type { Container, Deployment } from "#kube/types";

export const READINESS_DELAY_NOTE =
  "Its readinessProbe ran without its initialDelaySeconds, as the stand-in starts at once and calls nothing.";

const isWorkload = ({ resource }: Manifest): boolean => WORKLOAD_KINDS.includes(resource.kind);
const specOf = ({ object }: Manifest): Partial<Deployment["spec"]> => (object as Deployment).spec ?? {};
const containersOf = (manifest: Manifest): readonly Container[] => {
  const containers = specOf(manifest).template?.spec?.containers;
  return Array.isArray(containers) ? (containers as Container[]) : [];
};

/** The images of a manifest. A workload's init container is left out if it must end, as it is run until it succeeds. */
function imagesOf(manifest: Manifest): string[] {
  if (!isWorkload(manifest)) return imagesIn(manifest.object);
  const sidecars = [specOf(manifest).template?.spec?.initContainers]
    .flat()
    .filter((each) => each?.restartPolicy);
  return imagesIn([containersOf(manifest), sidecars]);
}

/** Whether a rollout may end every old pod while the first new one starts. A quick start could win that race. */
function mayLoseAllPods(manifest: Manifest, isAutoscaled: boolean): boolean {
  const { replicas = 1, strategy } = specOf(manifest);
  const least = isAutoscaled ? 1 : replicas;
  return resolveCount(strategy?.rollingUpdate?.maxUnavailable ?? 0, least, "down") >= least;
}

/** The manifest is not validated yet, so a delay that the API server would refuse stays. */
function hasDelay(container: Container | null): boolean {
  const seconds = container?.readinessProbe?.initialDelaySeconds ?? 0;
  return Number.isInteger(seconds) && seconds > 0;
}

function withoutDelays(manifest: Manifest): Manifest {
  // YAML anchors may have made one object of two probes, which a copy through JSON parts again.
  const object = JSON.parse(JSON.stringify(manifest.object)) as Manifest["object"];
  for (const { readinessProbe } of containersOf({ ...manifest, object }).filter(hasDelay))
    Object.assign(readinessProbe ?? {}, { initialDelaySeconds: undefined });
  return { ...manifest, object };
}

/**
 * The manifests to apply. Those that have not changed are the same objects. `isPlainStandIn` says whether an image runs
 * as a stand-in to which the cluster file gives no profile.
 */
export function withoutReadinessDelays(
  manifests: readonly Manifest[],
  isPlainStandIn: (image: string) => boolean,
): readonly Manifest[] {
  const setsProfile = ({ object }: Manifest): boolean => JSON.stringify(object).includes("KUBEDRILL_");
  if (manifests.some(setsProfile) || !manifests.flatMap(imagesOf).every(isPlainStandIn)) return manifests;
  const isAutoscaled = manifests.some(({ resource }) =>
    ["HorizontalPodAutoscaler", "ScaledObject"].includes(resource.kind),
  );
  return manifests.map((manifest) =>
    isWorkload(manifest) && containersOf(manifest).some(hasDelay) && !mayLoseAllPods(manifest, isAutoscaled)
      ? withoutDelays(manifest)
      : manifest,
  );
}
