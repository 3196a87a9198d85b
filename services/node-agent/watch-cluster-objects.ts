import type { Informers } from "#component/informers";
import * as resources from "#kube/resources";
import { ClusterObjects } from "./cluster-objects.ts";

const { configMaps, secrets, persistentVolumeClaims, persistentVolumes } = resources;

/** Starts the informers for the objects that agents read besides their pods. */
export const watchClusterObjects = (informers: Informers): ClusterObjects =>
  new ClusterObjects({
    configMaps: informers.of(configMaps),
    secrets: informers.of(secrets),
    services: informers.of(resources.services),
    nodes: informers.of(resources.nodes),
    claims: informers.of(persistentVolumeClaims),
    volumes: informers.of(persistentVolumes),
    attachments: informers.of(resources.volumeAttachments),
    refreshConfig: () =>
      Promise.all(
        [configMaps, secrets, persistentVolumeClaims, persistentVolumes].map(({ id }) =>
          informers.refresh(id),
        ),
      ),
  });
