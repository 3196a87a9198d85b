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
  const unversioned = { ...metadata, resourceVersion: undefined };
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

/** Makes an entry from stored bytes. `model` is a similar object, whose equal parts are shared to save memory. */
export function entryOf(key: string, value: Buffer, revision: number, model?: KubeObject): Entry {
  const json = withVersion(value, revision, 0);
  return { key, revision, json, object: shareParts(JSON.parse(json.toString()) as KubeObject, model) };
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
