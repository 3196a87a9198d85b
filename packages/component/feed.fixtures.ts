import { realMs } from "#base/time";

/** The API server's side of one feed. Each write returns the bus message, for the test to deliver or not. */
export class FakeFeed {
  incarnation = "first";
  revision = 1;
  /** Replays from before this revision are too old. */
  oldestRevision = 1;
  down = false;
  /** An answer is as old as its question, and takes this long to arrive. */
  latencyMs = 0;
  calls = [];
  objects = new Map();
  #changes = [];
  #lastSent = 1;

  constructor(private readonly clock) {}

  put(key, options) {
    return this.#write(key, false, options);
  }

  delete(key, options) {
    return this.#write(key, true, options);
  }

  writeElsewhere() {
    return ++this.revision;
  }

  compact() {
    this.oldestRevision = this.revision;
  }

  restart() {
    this.incarnation += "'";
    this.#lastSent = this.revision;
  }

  /** The arguments of `receiveBookmark`. */
  bookmark() {
    return [this.incarnation, this.#lastSent, this.revision];
  }

  snapshot() {
    const changes = [...this.objects].map(([key, object]) => changeOf(key, object));
    return this.#answer("snapshot", changes);
  }

  replay(after, fresh) {
    const changes = this.#changes.filter(({ revision }) => revision > after);
    return this.#answer(fresh ? "fresh replay" : "replay", after < this.oldestRevision ? undefined : changes);
  }

  async #answer(call, changes) {
    const { incarnation, revision, down } = this;
    this.calls.push(call);
    if (this.latencyMs > 0) await this.clock.sleep(realMs(this.latencyMs));
    if (down) throw new Error("connection refused");
    return changes && { incarnation, revision, changes };
  }

  #write(key, deleted, { byReference = false } = {}) {
    const resourceVersion = String(++this.revision);
    const uid = this.objects.get(key)?.metadata.uid ?? `uid-${resourceVersion}`;
    const object = { metadata: { name: key, uid, resourceVersion } };
    if (deleted) this.objects.delete(key);
    else this.objects.set(key, object);
    const change = { ...changeOf(key, object), deleted, storedAtMs: this.clock.now().epochMs };
    this.#changes.push(change);
    const previousRevision = this.#lastSent;
    this.#lastSent = this.revision;
    const sent = byReference ? { ...change, object: Buffer.alloc(0) } : change;
    return { incarnation: this.incarnation, previousRevision, changes: [sent] };
  }
}

const changeOf = (key, object) => ({
  key,
  revision: Number(object.metadata.resourceVersion),
  object: Buffer.from(JSON.stringify(object)),
  storedAtMs: 0,
});
