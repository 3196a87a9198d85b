import { shareParts } from "#kube/share-parts";
import type { KubeObject } from "#kube/types";

/** A state of an object. Its JSON is made once, and shared by every reply, watch and feed. */
export interface Entry {
  /** `namespace/name`, or the name alone. */
  readonly key: string;
  readonly revision: number;
  readonly object: KubeObject;
  readonly json: Buffer;
}

const METADATA_START = Buffer.from('"metadata":{');

const versionField = (revision: number): string => `"resourceVersion":"${revision}",`;

/** Returns the bytes to store. They have no resourceVersion, because only the commit decides it. */
export function storedValue({ kind, apiVersion, metadata, ...rest }: KubeObject): Buffer {
  const { resourceVersion, ...unversioned } = metadata;
  return Buffer.from(JSON.stringify({ kind, apiVersion, metadata: unversioned, ...rest }));
}

function withVersion(json: Buffer, revision: number, replacedBytes: number): Buffer {
  const found = json.indexOf(METADATA_START);
  if (found < 0) throw new Error("the value is not an object with metadata");
  const at = found + METADATA_START.length;
  const field = versionField(revision);
  // Outside Node's shared pool, where one lasting object would pin a whole slab.
  const result = Buffer.allocUnsafeSlow(json.length + field.length - replacedBytes);
  json.copy(result, 0, 0, at);
  result.write(field, at, "latin1");
  json.copy(result, at + field.length, at + replacedBytes);
  return result;
}

/** Parses the objects of one resource. Each shares its equal parts with the one before, which saves memory. */
export class ObjectParser {
  private latest: KubeObject | undefined;

  parse(json: Buffer): KubeObject {
    return (this.latest = shareParts(JSON.parse(json.toString()) as KubeObject, this.latest));
  }
}

/** An entry whose object is parsed on first use. Most of a large cluster's objects are Events that nobody reads. */
class LazyEntry implements Entry {
  constructor(
    readonly key: string,
    readonly revision: number,
    readonly json: Buffer,
    private source: ObjectParser | KubeObject,
  ) {}

  get object(): KubeObject {
    if (this.source instanceof ObjectParser) this.source = this.source.parse(this.json);
    return this.source;
  }
}

/** Makes an entry from bytes that `storedValue` gave, and that therefore need no check. */
export const entryOf = (key: string, value: Buffer, revision: number, parser = new ObjectParser()): Entry =>
  new LazyEntry(key, revision, withVersion(value, revision, 0), parser);

/** Makes an entry from any bytes in the store, and throws if they are no object. */
export function checkedEntryOf(key: string, value: Buffer, revision: number, parser: ObjectParser): Entry {
  const json = withVersion(value, revision, 0);
  return new LazyEntry(key, revision, json, parser.parse(json));
}

/** Returns the same state under a later revision, as a deletion reports it. */
export function atRevision({ key, object, json, revision: old }: Entry, revision: number): Entry {
  return {
    key,
    revision,
    object: { ...object, metadata: { ...object.metadata, resourceVersion: String(revision) } },
    json: withVersion(json, revision, versionField(old).length),
  };
}
