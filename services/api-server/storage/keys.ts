// The layout of keys in the store.

const OBJECTS = "/kubedrill/objects/";

export const OBJECTS_START = Buffer.from(OBJECTS);
/** The end of the objects' range. `0` is the character after `/`. */
export const OBJECTS_END = Buffer.from(`${OBJECTS.slice(0, -1)}0`);

export interface ObjectAddress {
  readonly resourceId: string;
  readonly key: string;
}

export const objectKey = ({ resourceId, key }: ObjectAddress): Buffer =>
  Buffer.from(`${OBJECTS}${resourceId}/${key}`);

/** Parses a store key. Returns undefined for a key that holds no object. */
export function addressOf(storeKey: string): ObjectAddress | undefined {
  const slash = storeKey.startsWith(OBJECTS) ? storeKey.indexOf("/", OBJECTS.length) : -1;
  if (slash < 0) return undefined;
  return { resourceId: storeKey.slice(OBJECTS.length, slash), key: storeKey.slice(slash + 1) };
}

export const termKey = (lease: string): Buffer => Buffer.from(`/kubedrill/terms/${lease}`);
