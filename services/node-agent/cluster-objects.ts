import { SetsByKey } from "#base/collections";
import type { ObjectCache, Index } from "#component/object-cache";
import { keyFor } from "#kube/meta";
import type {
  ConfigMap,
  Node,
  PersistentVolume,
  PersistentVolumeClaim,
  Secret,
  Service,
  VolumeAttachment,
} from "#kube/types";
import type { ConfigLookup } from "./config/config-lookup.ts";
import type { StorageLookup } from "./config/stored-volumes.ts";

export interface Caches {
  readonly configMaps: ObjectCache<ConfigMap>;
  readonly secrets: ObjectCache<Secret>;
  readonly services: ObjectCache<Service>;
  readonly nodes: ObjectCache<Node>;
  readonly claims: ObjectCache<PersistentVolumeClaim>;
  readonly volumes: ObjectCache<PersistentVolume>;
  readonly attachments: ObjectCache<VolumeAttachment>;
  /** Resolves once the ConfigMaps, Secrets, claims and volumes hold every write committed before the call. */
  readonly refreshConfig: () => Promise<unknown>;
}

export interface WatchedConfig extends ConfigLookup, StorageLookup {
  readonly close: () => void;
}

/**
 * The objects that agents read besides their pods. Agents in one process share the caches, and a change is passed
 * only to the listeners that asked for the changed object.
 */
export class ClusterObjects {
  readonly servicesIn: Index<Service>;
  private readonly listeners = new SetsByKey<() => void>();

  constructor(readonly caches: Caches) {
    this.servicesIn = caches.services.index(({ metadata }) => metadata.namespace);
    for (const kind of ["configMaps", "secrets", "nodes", "claims", "volumes", "attachments"] as const) {
      caches[kind].onChange(({ key }) => {
        for (const listener of this.listeners.get(`${kind}/${key}`)) listener();
      });
    }
  }

  /** Calls the listener whenever the Node changes. Returns the function that ends the watch. */
  watchNode(name: string, listener: () => void): () => void {
    this.listeners.add(`nodes/${name}`, listener);
    return () => this.listeners.delete(`nodes/${name}`, listener);
  }

  /** Gives look-ups for one pod. The listener is called when any object that was looked up changes or appears. */
  watchConfig(namespace: string | undefined, listener: () => void): WatchedConfig {
    const watchedKeys = new Set<string>();
    const local = (name = ""): string => keyFor({ namespace, name });
    const watched = (kind: string, key: string): string => {
      watchedKeys.add(`${kind}/${key}`);
      this.listeners.add(`${kind}/${key}`, listener);
      return key;
    };
    return {
      configMap: (name) => this.caches.configMaps.get(watched("configMaps", local(name))),
      secret: (name) => this.caches.secrets.get(watched("secrets", local(name))),
      claim: (name) => this.caches.claims.get(watched("claims", local(name))),
      volume: (name) => this.caches.volumes.get(watched("volumes", name)),
      attachment: (name) => this.caches.attachments.get(watched("attachments", name)),
      close: () => {
        for (const key of watchedKeys) this.listeners.delete(key, listener);
      },
    };
  }
}
