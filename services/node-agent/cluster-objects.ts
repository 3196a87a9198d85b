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

/** What agents read besides their pods. Agents in one process share it; a change reaches only those it concerns. */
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

  /** Returns the function that ends the watch. */
  watchNode(name: string, listener: () => void): () => void {
    this.listeners.add(`nodes/${name}`, listener);
    return () => this.listeners.delete(`nodes/${name}`, listener);
  }

  /** The listener hears of changes to whatever has been looked up, whether or not it was found. */
  watchConfig(namespace: string | undefined, listener: () => void): WatchedConfig {
    const topics = new Set<string>();
    const local = (name = ""): string => keyFor({ namespace, name });
    const follow = (kind: string, key: string): string => {
      topics.add(`${kind}/${key}`);
      this.listeners.add(`${kind}/${key}`, listener);
      return key;
    };
    return {
      configMap: (name) => this.caches.configMaps.get(follow("configMaps", local(name))),
      secret: (name) => this.caches.secrets.get(follow("secrets", local(name))),
      claim: (name) => this.caches.claims.get(follow("claims", local(name))),
      volume: (name) => this.caches.volumes.get(follow("volumes", name)),
      attachment: (name) => this.caches.attachments.get(follow("attachments", name)),
      close: () => {
        for (const topic of topics) this.listeners.delete(topic, listener);
      },
    };
  }
}
