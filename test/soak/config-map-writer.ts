// Writes ConfigMaps continuously, tracks which writes were acknowledged, and checks them against the store.
import { setTimeout as sleep } from "node:timers/promises";
import { configMaps } from "#kube/resources";
import { DELETED, lostWrites } from "./checks/durability.ts";
import { revisionOf } from "./checks/history.ts";

const NAMESPACE = "default";
/** How many ConfigMaps are written to in rotation. */
const ACTIVE_CONFIG_MAPS = 8;
const MAX_TRACKED = 100;
const WRITE_INTERVAL_MS = 150;
const WRITES_PER_AUDIT = 10;

export class ConfigMapWriter {
  /** By name: the last step that was `attempted`, and the last that was `acknowledged`. */
  #tracked = new Map();
  #created = 0;
  #revision = 0;

  constructor(cluster, findings, signal) {
    Object.assign(this, { cluster, findings });
    this.ended = this.#run(signal);
  }

  async #run(signal) {
    for (let count = 0; !signal.aborted; count++) {
      await this.#write(count);
      if (count % WRITES_PER_AUDIT === 0) await this.#audit();
      await sleep(WRITE_INTERVAL_MS);
    }
  }

  async #write(count) {
    // A write with no answer may land at any later time, so its ConfigMap is written no more.
    const active = [...this.#tracked].filter(
      ([, progress]) => progress.attempted === progress.acknowledged && progress.attempted < DELETED,
    );
    const [name, progress] =
      active.length < ACTIVE_CONFIG_MAPS
        ? [`durable-${++this.#created}`, { acknowledged: 0 }]
        : active[count % active.length];
    this.#tracked.set(name, progress);
    const step = progress.acknowledged + 1;
    progress.attempted = step;
    const { api } = this.cluster;
    const metadata = { namespace: NAMESPACE, name };
    const data = { step: String(step) };
    let written;
    try {
      if (step === 1) written = await api.create(configMaps, { metadata, data });
      else if (step < DELETED) written = await api.patch(configMaps, metadata, { data });
      else await api.delete(configMaps, metadata);
    } catch (error) {
      if (error.code === 404) this.findings.add("durability", [`${name} was acknowledged, but is not found`]);
      return this.findings.count("unanswered writes");
    }
    progress.acknowledged = step;
    this.findings.count("acknowledged writes");
    if (written) this.#checkRevision(revisionOf(written), 1);
  }

  #checkRevision(revision, minIncrease) {
    if (revision < this.#revision + minIncrease)
      this.findings.add("durability", [`revision ${revision} came after revision ${this.#revision}`]);
    this.#revision = revision;
  }

  async #audit() {
    const { api } = this.cluster;
    const list = await api.listing(configMaps, NAMESPACE).catch(() => undefined);
    if (!list) return;
    this.#checkRevision(revisionOf(list), 0);
    const stored = new Map(list.items.map(({ metadata, data }) => [metadata.name, Number(data.step)]));
    this.findings.add("durability", lostWrites(this.#tracked, stored));
    this.findings.count("audits");

    for (const name of [...this.#tracked.keys()].slice(0, -MAX_TRACKED)) this.#tracked.delete(name);
    const forgotten = [...stored.keys()].filter(
      (name) => name.startsWith("durable-") && !this.#tracked.has(name),
    );
    for (const name of forgotten)
      await api.delete(configMaps, { namespace: NAMESPACE, name }).catch(() => {});
  }
}
