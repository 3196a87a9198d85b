import { shareParts } from "#kube/share-parts";
import type { KubeObject } from "#kube/types";

/** One state of one object. Its JSON is made once, and shared by every reply, watch and feed. */
export interface Entry {
  /** `namespace/name`, or the name alone. */
  readonly key: string;
  readonly revision: number;
  readonly object: KubeObject;
  readonly json: Buffer;
}

const METADATA_START = Buffer.from('"metadata":{');

const versionField = (revision: number): string => `"resourceVersion":"${revision}",`;

/** What the store holds. It has no resourceVersion, which only the commit decides. */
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

/** `model` is an object that it may resemble. */
export function entryOf(key: string, value: Buffer, revision: number, model?: KubeObject): Entry {
  const json = withVersion(value, revision, 0);
  return { key, revision, json, object: shareParts(JSON.parse(json.toString()) as KubeObject, model) };
}

/** The same state under a later revision, as a deletion reports it. */
export function atRevision({ key, object, json, revision: old }: Entry, revision: number): Entry {
  return {
    key,
    revision,
    object: { ...object, metadata: { ...object.metadata, resourceVersion: String(revision) } },
    json: withVersion(json, revision, versionField(old).length),
  };
}
