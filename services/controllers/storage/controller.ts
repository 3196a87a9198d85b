import { Mailbox } from "#component/mailbox";
import { ERASURE_FINALIZER } from "#kube/folder-volumes";
import { persistentVolumes } from "#kube/resources";
import { folderOf } from "#kube/volumes";
import type { ControllerContext } from "../shared/context.ts";
import { startAttachments } from "./attachments.ts";
import { startBinding } from "./binding.ts";
import { storageCaches, type StorageCaches } from "./caches.ts";
import { isDueForErasure } from "./plan-volume.ts";
import { startPodClaims } from "./pod-claims.ts";

function startErasure(context: ControllerContext, { volumes }: StorageCaches): void {
  const handle = async (name: string): Promise<undefined> => {
    const volume = volumes.get(name);
    const folder = volume && isDueForErasure(volume) ? folderOf(volume) : undefined;
    if (!volume || !folder) return;
    await context.removeVolume(folder);
    const { uid, resourceVersion, finalizers = [] } = volume.metadata;
    const metadata = {
      uid,
      resourceVersion,
      finalizers: finalizers.filter((each) => each !== ERASURE_FINALIZER),
    };
    await context.api.patch(persistentVolumes, { name }, { metadata });
  };
  const mailbox = new Mailbox({ name: "volume-erasure", handle }, context);
  volumes.onChange(({ key, storedAtMs }) => mailbox.add(key, storedAtMs));
}

export async function startStorage(context: ControllerContext): Promise<void> {
  const caches = await storageCaches(context);
  for (const start of [startBinding, startPodClaims, startAttachments, startErasure]) start(context, caches);
}
