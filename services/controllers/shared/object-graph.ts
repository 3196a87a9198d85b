// Upstream: pkg/controller/garbagecollector/graph_builder.go.
import { SetsByKey } from "#base/collections";
import { asRoutine, realSeconds } from "#base/time";
import type { Informer } from "#component/informer";
import { Mailbox } from "#component/mailbox";
import type { ObjectChange } from "#component/object-cache";
import { sameJson } from "#kube/meta";
import { events, groupOf, servedResources, type Resource, type ServedResource } from "#kube/resources";
import type { KubeObject, OwnerReference } from "#kube/types";
import type { ControllerContext } from "./context.ts";

/**
 * The period of discovery. A changed CustomResourceDefinition triggers it at once; this catches a kind that is
 * served a little later.
 */
const REDISCOVERY_PERIOD = asRoutine("refresh", realSeconds(30));

/** An object, with the resource that it belongs to. */
export interface ResourceObject {
  readonly resource: Resource;
  readonly object: KubeObject;
}

type Listener = (change: ObjectChange<KubeObject>) => void;

const groupKind = ({ apiVersion, kind }: Pick<Resource, "apiVersion" | "kind">): string =>
  `${groupOf(apiVersion)}/${kind}`;

const isEvents = ({ id }: Resource): boolean => id === events.id || id === "events.events.k8s.io";

export const withVerbs = (served: readonly ServedResource[], ...wanted: string[]): Resource[] =>
  served.filter(({ verbs }) => wanted.every((verb) => verbs.includes(verb)));

/** A cache of every object of every served kind except Events, by uid and by owner. */
export class ObjectGraph {
  /** Resolves once the first discovery is done and every informer has synced. */
  readonly synced: Promise<void>;

  private readonly items = new Map<string, ResourceObject>();
  private readonly dependentUids = new SetsByKey<string>();
  private readonly watched = new Map<string, { resource: Resource; informer: Informer<KubeObject> }>();
  private readonly listeners: Listener[] = [];
  private kinds = new Map<string, Resource>();
  private readonly discovery: Mailbox;

  constructor(private readonly context: ControllerContext) {
    let markSynced: () => void;
    this.synced = new Promise((resolve) => (markSynced = resolve));
    const handle = async (): Promise<typeof REDISCOVERY_PERIOD> => {
      await this.discover();
      markSynced();
      return REDISCOVERY_PERIOD;
    };
    this.discovery = new Mailbox({ name: "discovery", handle }, context);
    this.discovery.add("");
  }

  get(uid: string): ResourceObject | undefined {
    return this.items.get(uid);
  }

  dependentsOf(uid: string): ResourceObject[] {
    return [...this.dependentUids.get(uid)].flatMap((dependent) => this.items.get(dependent) ?? []);
  }

  resourceOf(owner: OwnerReference): Resource | undefined {
    return this.kinds.get(groupKind(owner));
  }

  /** Adds a listener, which is first called for every object already in the graph. */
  onChange(listener: Listener): void {
    this.listeners.push(listener);
    for (const [key, { object }] of this.items) listener({ key, after: object, object });
  }

  private async discover(): Promise<void> {
    const { api, informers } = this.context;
    const served = withVerbs(await api.list(servedResources), "list", "watch", "delete");
    this.kinds = new Map(served.map((resource) => [groupKind(resource), resource]));

    for (const [id, { resource, informer }] of this.watched) {
      if (served.some((other) => other.id === id)) continue;
      for (const key of informer.keys()) informer.remove(key);
      informers.drop(resource);
      this.watched.delete(id);
    }
    const added = served.filter((resource) => !isEvents(resource) && !this.watched.has(resource.id));
    await Promise.all(
      added.map((resource) => {
        const informer = informers.of(resource);
        this.watched.set(resource.id, { resource, informer });
        informer.onChange((change) => this.record(resource, change));
        return informer.synced;
      }),
    );
  }

  private record(resource: Resource, change: ObjectChange<KubeObject>): void {
    const { before, after, object } = change;
    const { uid } = object.metadata;
    const [ownersBefore, ownersAfter] = [before?.metadata.ownerReferences, after?.metadata.ownerReferences];
    if (!sameJson(ownersBefore, ownersAfter)) {
      for (const owner of ownersBefore ?? []) this.dependentUids.delete(owner.uid, uid);
      for (const owner of ownersAfter ?? []) this.dependentUids.add(owner.uid, uid);
    }
    if (after) this.items.set(uid, { resource, object });
    else this.items.delete(uid);

    if (resource.kind === "CustomResourceDefinition") this.discovery.add("");
    for (const listener of this.listeners) listener(change);
  }
}
