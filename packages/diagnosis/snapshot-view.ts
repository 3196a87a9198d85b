import { groupBy } from "#base/collections";
import { epochMsOf } from "#base/time";
import { formatGoDuration } from "#kube/go-duration";
import { controllerOf, keyFor, keyOf, type ObjectName } from "#kube/meta";
import type { Event, KubeObject, Pod } from "#kube/types";
import type { ContainerReading } from "#protocol/messages/container-reading";
import { NetworkView } from "./network-view.ts";
import type { ObjectOf, Lists, Snapshot, Source } from "./snapshot.ts";

type Named = Pick<KubeObject, "metadata">;

const lastSeen = ({ series, lastTimestamp, eventTime, metadata }: Event): string =>
  series?.lastObservedTime ?? lastTimestamp ?? eventTime ?? metadata.creationTimestamp;

export const lastSeenMs = (event: Event): number => epochMsOf(lastSeen(event));

/** A snapshot with indexes, each made when first needed, so that diagnosing every object scans nothing twice. */
export class SnapshotView {
  private readonly indexes = new Map<string, Map<string | undefined, unknown[]>>();

  private networkView: NetworkView | undefined;

  constructor(readonly snapshot: Snapshot) {}

  get network(): NetworkView | undefined {
    const { network } = this.snapshot;
    return network && (this.networkView ??= new NetworkView(network));
  }

  all<S extends Source>(source: S): readonly ObjectOf<S>[] {
    const objects: Partial<Lists> = this.snapshot;
    return objects[source] ?? [];
  }

  named<S extends Source>(source: S, name: ObjectName): ObjectOf<S> | undefined {
    return this.lookUp(
      `${source} by name`,
      this.all(source),
      (object: Named) => keyOf(object),
      keyFor(name),
    )[0];
  }

  /** The objects of a resource that are in the same namespace as the given object. */
  inNamespaceOf<S extends Source>(source: S, { metadata }: Named): readonly ObjectOf<S>[] {
    const namespaceOf = (object: Named): string | undefined => object.metadata.namespace;
    return this.lookUp(`${source} by namespace`, this.all(source), namespaceOf, metadata.namespace);
  }

  ownedBy<S extends Source>(source: S, { metadata }: Named): readonly ObjectOf<S>[] {
    const ownerOf = (object: Named): string | undefined => controllerOf(object)?.uid;
    return this.lookUp(`${source} by owner`, this.all(source), ownerOf, metadata.uid);
  }

  podsOn(node: string): readonly Pod[] {
    return this.lookUp("pods by node", this.all("pods"), (pod) => pod.spec.nodeName, node);
  }

  reading({ metadata }: Pod, container: string): ContainerReading | undefined {
    const readings = this.lookUp(
      "readings",
      this.snapshot.readings ?? [],
      (each) => each.podUid,
      metadata.uid,
    );
    return readings.find(({ name }) => name === container);
  }

  /** The object's latest event with one of those reasons. */
  event(
    { metadata }: Named,
    reasons: readonly string[],
    fits: (event: Event) => boolean = () => true,
  ): Event | undefined {
    return this.lookUp("events", this.all("events"), (event) => event.involvedObject.uid, metadata.uid)
      .filter((event) => reasons.includes(event.reason ?? "") && fits(event))
      .sort((a, b) => lastSeenMs(a) - lastSeenMs(b))
      .at(-1);
  }

  msSince(timestamp: string | undefined): number {
    return timestamp === undefined ? 0 : Math.max(0, this.snapshot.nowMs - epochMsOf(timestamp));
  }

  /** The real time since a timestamp, such as `1m5s`. */
  age(timestamp: string | undefined): string {
    return formatGoDuration(Math.floor(this.msSince(timestamp) / 1000) * 1000);
  }

  /** Formats an event as a line of evidence. */
  quote(event: Event | undefined): string | undefined {
    if (!event) return undefined;
    const { reason, message = "", series, count = series?.count ?? 1 } = event;
    const when = `${this.age(lastSeen(event))} ago`;
    return `event ${reason} (${count > 1 ? `${count} times, last ` : ""}${when}): ${message.trim()}`;
  }

  private lookUp<T>(
    name: string,
    items: readonly T[],
    keyOfItem: (item: T) => string | undefined,
    key: string | undefined,
  ): readonly T[] {
    const index = this.indexes.get(name) ?? groupBy(items, keyOfItem);
    this.indexes.set(name, index);
    return (index.get(key) ?? []) as T[];
  }
}
