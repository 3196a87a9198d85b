// The supervisor gets real images for the runtimes, as it alone is on the host's network and lives as long as the cluster.
import type { ComponentDeps } from "#base/component-deps";
import { findHostIds } from "#host/host-ids";
import { ownIdentity } from "#host/process-identity";
import { holderNameOf } from "#images/store/location";
import { ImageProvider } from "#images/worker/image-provider";
import type { SupervisorLaunch } from "#protocol/messages/launch";
import type { ImageSupplier } from "#protocol/messages/real-images";

/** Tells the components under which name this process holds images. */
export function withImageHolder(launch: SupervisorLaunch): SupervisorLaunch {
  const { cluster } = launch;
  if (!cluster.imageStore) return launch;
  const imageStore = { ...cluster.imageStore, holder: holderNameOf(ownIdentity()) };
  return { ...launch, cluster: { ...cluster, imageStore } };
}

/** Touches the store only once a pod needs a real image. */
export function hostImages(
  { cluster, distDirectory, extraCaFile }: SupervisorLaunch,
  { clock, log }: ComponentDeps,
): ImageSupplier {
  let provider: ImageProvider | undefined;
  process.on("exit", () => provider?.release());
  return {
    provideImage(request) {
      if (!cluster.imageStore) return Promise.resolve(undefined);
      const storeFolder = cluster.imageStore.folder;
      const remark = (text: string): void => log.info(text);
      provider ??= new ImageProvider(
        cluster,
        { distDirectory, storeFolder, ids: findHostIds(), extraCaFile, remark },
        clock,
      );
      return provider.provideImage(request);
    },
  };
}
