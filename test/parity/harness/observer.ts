import * as resources from "#kube/resources";
import { show, summaryOf } from "./summaries.ts";

/** Image pulls are left out, because they depend on what ran on the node before. */
const isAboutImageCache = ({ reason, message }) =>
  /^Pull(ing|ed)$/.test(reason) && message.includes("busybox");

/** Cache timeouts are left out: a busy kubelet gives up on its cache after a second, and tries again. */
const isAboutCacheTimeout = ({ message }) => /failed to sync \w+ cache/.test(message);

/** Both Kubernetes and kubedrill end an event's name with the time of its recording, in hexadecimal. */
const recordedAt = ({ metadata }) => metadata.name.split(".").at(-1);

/** Events about an eviction by taint give no uid. */
const isAbout = ({ involvedObject: { uid, kind, name } }, object) =>
  uid ? uid === object.metadata.uid : name === object.metadata.name && kind === object.kind;

/** Follows one namespace, and describes what happened there in lines that do not depend on interleaving. */
export class Observer {
  /** By uid, in order of creation: `{ plural, id, object, traces, gone }`. */
  entries = new Map();
  events = new Map();
  changedAtMs = Date.now();
  stops = [];

  constructor(mask) {
    this.mask = mask;
  }

  async follow(client, namespace, plurals) {
    for (const plural of plurals) {
      this.stops.push(
        await client.watch(plural, namespace, (type, object) => this.onChange(plural, type, object)),
      );
    }
    this.stops.push(await client.watch("events", namespace, (_, event) => this.onEvent(event)));
  }

  stop() {
    for (const stop of this.stops) stop();
  }

  onChange(plural, type, object) {
    const { uid, name } = object.metadata;
    if (name === "kube-root-ca.crt") return;
    const entry = this.entries.get(uid) ?? {
      plural,
      id: this.mask(`${resources[plural].kind}/${name}`),
      traces: {},
    };
    const { traced, settled } = summaryOf(plural, object);
    for (const field of Object.keys({ ...entry.traces, ...traced })) {
      if (traced[field] === undefined && !entry.traces[field]) continue;
      const trace = (entry.traces[field] ??= []);
      const value = show(traced[field] ?? "none");
      if (trace.at(-1) !== value) trace.push(value);
    }
    const state = show({ ...traced, ...settled });
    const gone = type === "DELETED";
    if (state !== entry.state || gone) this.changedAtMs = Date.now();
    this.entries.set(uid, Object.assign(entry, { object, state, gone }));
  }

  onEvent(event) {
    if (this.events.has(event.metadata.uid)) return;
    this.events.set(event.metadata.uid, event);
    this.changedAtMs = Date.now();
  }

  live(plural) {
    return [...this.entries.values()].filter((entry) => entry.plural === plural && !entry.gone);
  }

  states(plurals) {
    return plurals.flatMap((plural) => {
      const lines = this.live(plural).map(({ id, state }) => this.mask(`${id} ${state}`));
      return lines.length > 0 ? lines.sort() : [`no ${plural}`];
    });
  }

  /** Lists each field's values in order, and each source's events in order, for the objects of these kinds. */
  histories(plurals) {
    const events = [...this.events.values()].sort((a, b) => recordedAt(a).localeCompare(recordedAt(b)));
    const entries = [...this.entries.values()].filter(({ plural }) => plurals.includes(plural));
    return entries
      .sort((a, b) => a.id.localeCompare(b.id))
      .flatMap(({ id, object, traces }) => [
        ...Object.keys(traces)
          .sort()
          .map((field) => this.mask(`${id} ${field}: ${traces[field].join(" > ")}`)),
        ...this.eventLines(
          id,
          events.filter((event) => isAbout(event, object)),
        ),
      ]);
  }

  eventLines(id, events) {
    const bySource = {};
    for (const event of events.filter((each) => !isAboutImageCache(each) && !isAboutCacheTimeout(each))) {
      const text = `${event.type} ${event.reason}: ${event.message}`;
      // A warning comes again with each retry, and under a new generated name. How often varies from run to run.
      const key = event.type === "Warning" ? this.mask(text) : text;
      (bySource[event.source?.component ?? event.reportingComponent] ??= new Set()).add(key);
    }
    return Object.keys(bySource)
      .sort()
      .flatMap((source) =>
        [...bySource[source]].map((text, at) => this.mask(`${id} ${source} #${at + 1} ${text}`)),
      );
  }
}
