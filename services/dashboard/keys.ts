// The keys by which the page and its process name objects, and the other things that are on the map.

export interface NamedObject {
  readonly kind: string;
  /** Empty for an object that has none. */
  readonly namespace: string;
  readonly name: string;
}

export const objectKey = (kind: string, namespace = "", name = ""): string => `${kind}/${namespace}/${name}`;

export const keyOfObject = ({ kind, namespace, name }: NamedObject): string =>
  objectKey(kind, namespace, name);

export function objectOfKey(key: string): NamedObject {
  const [kind = "", namespace = "", ...name] = key.split("/");
  return { kind, namespace, name: name.join("/") };
}

export const LOAD_KIND = "Load";
export const loadKey = (id: string): string => objectKey(LOAD_KIND, "", id);

/** The clients that are no known pod: those on the user's machine, and pods that have no address of their own. */
export const OTHER_CLIENTS = objectKey("Clients");

export const linkKey = (from: string, to: string): string => `${from}>${to}`;
