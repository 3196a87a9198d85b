// Writes ConfigMaps without a break, remembers what was acknowledged, and reads it all back.
import { setTimeout as pause } from "node:timers/promises";
import { configMaps } from "#kube/resources";
import { revisionOf } from "./checks/history.ts";
import { GONE, lostWrites } from "./checks/ledger.ts";

const NAMESPACE = "default";
const [OPEN_NOTES, REMEMBERED_NOTES] = [8, 100];
const [WRITE_GAP_MS, WRITES_PER_AUDIT] = [150, 10];

export class NoteKeeper {
  #notes = new Map();
  #created = 0;
  #revision = 0;

  constructor(subject, findings, signal) {
    Object.assign(this, { subject, findings });
    this.ended = this.#run(signal);
  }

  async #run(signal) {
    for (let turn = 0; !signal.aborted; turn++) {
      await this.#write(turn);
      if (turn % WRITES_PER_AUDIT === 0) await this.#audit();
      await pause(WRITE_GAP_MS);
    }
  }

  async #write(turn) {
    // A write with no answer may land at any later time, so its note is written no more.
    const open = [...this.#notes].filter(
      ([, note]) => note.attempted === note.acknowledged && note.attempted < GONE,
    );
    const [name, note] =
      open.length < OPEN_NOTES ? [`note-${++this.#created}`, { acknowledged: 0 }] : open[turn % open.length];
    this.#notes.set(name, note);
    const step = (note.attempted = note.acknowledged + 1);
    const { api } = this.subject;
    const [metadata, data] = [{ namespace: NAMESPACE, name }, { step: String(step) }];
    let written;
    try {
      if (step === 1) written = await api.create(configMaps, { metadata, data });
      else if (step < GONE) written = await api.patch(configMaps, metadata, { data });
      else await api.delete(configMaps, metadata);
    } catch (error) {
      if (error.code === 404) this.findings.add("durability", [`${name} was acknowledged, but is not found`]);
      return this.findings.count("unanswered writes");
    }
    note.acknowledged = step;
    this.findings.count("acknowledged writes");
    if (written) this.#advance(revisionOf(written), 1);
  }

  #advance(revision, leastStep) {
    if (revision < this.#revision + leastStep)
      this.findings.add("durability", [`revision ${revision} came after revision ${this.#revision}`]);
    this.#revision = revision;
  }

  async #audit() {
    const { api } = this.subject;
    const list = await api.listing(configMaps, NAMESPACE).catch(() => undefined);
    if (!list) return;
    this.#advance(revisionOf(list), 0);
    const stored = new Map(list.items.map(({ metadata, data }) => [metadata.name, Number(data.step)]));
    this.findings.add("durability", lostWrites(this.#notes, stored));
    this.findings.count("audits");

    for (const name of [...this.#notes.keys()].slice(0, -REMEMBERED_NOTES)) this.#notes.delete(name);
    const forgotten = [...stored.keys()].filter((name) => name.startsWith("note-") && !this.#notes.has(name));
    for (const name of forgotten)
      await api.delete(configMaps, { namespace: NAMESPACE, name }).catch(() => {});
  }
}
