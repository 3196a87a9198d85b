// What a cluster needs of the image store before it starts.
import type { Clock } from "#base/clock";
import { UserError } from "#base/errors";
import { findHostIds } from "#host/host-ids";
import { DIST_DIRECTORY } from "#host/package-files";
import { resolveImage } from "#images/resolve";
import { imageStoreFolder } from "#images/store/location";
import { ImageProvider } from "#images/worker/image-provider";
import type { WorkerOptions } from "#images/worker/run-worker";
import { referenceProblem } from "#kube/image-reference";
import type { ImageRequest } from "#protocol/messages/real-images";
import type { ClusterConfig } from "#protocol/settings/cluster-config";
import { capabilitiesOf } from "#protocol/settings/isolation";

/** Gives the cluster the user's image store if it can run real images. If not, refuses settings that ask for them. */
export function withImageStore(cluster: ClusterConfig): ClusterConfig {
  if (capabilitiesOf(cluster).hasContainerRoots)
    return { ...cluster, imageStore: { folder: imageStoreFolder() } };
  const rule = cluster.images.find(({ image, archive }) => image ?? archive);
  const asker = rule
    ? `the rule for ${rule.match}`
    : cluster.unknownImages === "pull" && "--pull (unknownImages: pull)";
  if (!asker) return cluster;
  throw new UserError(
    `${asker} asks for real images, which need namespaces, and this cluster has none; see \`kubedrill doctor\``,
  );
}

/**
 * Pulls and unpacks those of these images that are real ones. A failure is only remarked on: a step may yet
 * add a pull Secret, or the image may be meant to be missing.
 */
export async function prefetchImages(
  images: readonly ImageRequest[],
  cluster: ClusterConfig,
  clock: Clock,
  options: Pick<WorkerOptions, "remark" | "showProgress" | "signal">,
): Promise<void> {
  const real = images.filter(
    ({ name }) => !referenceProblem(name) && resolveImage(name, cluster).type === "oci",
  );
  if (!cluster.imageStore || real.length === 0) return;
  const place = { distDirectory: DIST_DIRECTORY, storeFolder: cluster.imageStore.folder, ids: findHostIds() };
  const provider = new ImageProvider(cluster, { ...options, ...place }, clock);
  try {
    for (const request of real) {
      const problem = await provider.provideImage(request).then(
        (provided) => (provided ? undefined : "the registry has no such image"),
        (error: unknown) => {
          if (error instanceof UserError) return error.message;
          throw error;
        },
      );
      if (options.signal?.aborted) throw new UserError("the run was interrupted");
      if (problem) options.remark(`${request.name} is left for its pods to pull: ${problem}`);
    }
  } finally {
    provider.release();
  }
}
