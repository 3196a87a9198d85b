import { readdirSync, statSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { UserError } from "#base/errors";
import { withLocation, InputErrors } from "#input/validate";
import { itemsOf, readYamlFile, type YamlDocument } from "#input/yaml-file";
import { isJsonObject } from "#kube/json";
import { textAt } from "#kube/loose-json";
import { keyFor } from "#kube/meta";
import type { Resource } from "#kube/resources";
import type { KubeObject } from "#kube/types";
import { idOf } from "#record/record";
import type { Redactor } from "#record/redaction/redactor";
import { clusterNamespaceOf, clusterMadeFilter } from "../dump/cluster-made.ts";
import { missingReferences } from "../dump/missing-references.ts";
import { withoutServerFields } from "../dump/server-fields.ts";
import type { NameResolver } from "../objects/names.ts";
import { writtenObjectsIn, type WrittenObject } from "../objects/written-objects.ts";
import { isUnknownCustomKind } from "./custom-kinds.ts";
import { keyProblems } from "./manifest-keys.ts";
import { substitute, type VariableScope } from "./variables.ts";

const MAX_OBJECTS = 5000;

/** An object to apply. */
export interface Manifest {
  readonly object: KubeObject;
  readonly resource: Resource;
  readonly id: string;
  /** Where it is written, as `file:line`. */
  readonly source: string;
}

/** An object or a namespace in the input that is not applied. */
export interface NotTried {
  /** A name for messages, such as `Certificate shop/web-tls` or `namespace kube-system`. */
  readonly name: string;
  /** Where it is written, as `file:line`. */
  readonly source: string;
  /** A clause that follows "as". */
  readonly reason: string;
  /** The object with its namespace filled in, if it is of a custom kind. */
  readonly object?: KubeObject;
}

export interface ManifestContext extends VariableScope {
  readonly names: NameResolver;
  /** The folder that relative paths start from. */
  readonly base: string;
}

export const pathFrom = (base: string, path: string): string => (isAbsolute(path) ? path : join(base, path));

/**
 * The manifests at a path. As with kubectl, a folder gives its own files in name order. Drills and kustomizations are
 * left out.
 */
function filesAt(path: string): string[] {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) return [path];
  const files = readdirSync(path)
    .filter((name) => /^[^.].*\.(ya?ml|json)$/i.test(name) && !/(\.drill|^kustomization)\.ya?ml$/i.test(name))
    .sort();
  if (files.length === 0) throw new UserError(`${path} holds no .yaml, .yml or .json file`);
  return files.map((name) => join(path, name));
}

function objectsAt(path: string, context: ManifestContext): WrittenObject[] {
  const { names, base } = context;
  const objects = filesAt(pathFrom(base, path))
    .flatMap((file) => readYamlFile(file, { asKubernetes: true }))
    .flatMap((document) => writtenObjectsIn(substitute(document, context), names.namespace));
  if (objects.length === 0) throw new UserError(`${path} holds no Kubernetes object`);
  return objects;
}

/** The object to apply, in its namespace if its kind has one. */
function objectOf({ value, locate, kind, namespace }: WrittenObject, namespaced: boolean): KubeObject {
  const { metadata } = value;
  if (!isJsonObject(metadata) || typeof metadata.name !== "string" || metadata.name === "") {
    throw new UserError(`${locate(["metadata"])}: this ${kind} needs metadata.name`);
  }
  // The fields that are dropped would tie the object to the cluster that it came from.
  const { uid, resourceVersion, managedFields, ownerReferences, ...own } = metadata;
  return { ...value, metadata: { ...own, namespace: namespaced ? namespace : undefined } } as KubeObject;
}

function manifestOf(written: WrittenObject, kept: readonly WrittenObject[], names: NameResolver): Manifest {
  const { value, locate, apiVersion, kind, live } = written;
  const resource = withLocation(locate(["kind"]), () => names.resourceFor(apiVersion, kind));
  // A newer cluster's status may have keys that are unknown here, and it is not applied.
  const { status, ...desired } = value;
  const problems = keyProblems({ value: live ? desired : value, locate }, apiVersion, kind);
  if (problems.length > 0) throw new InputErrors(problems);
  const cleaned = live ? withoutServerFields(written, kept, names) : value;
  const object = objectOf({ ...written, value: cleaned }, resource.namespaced);
  return { object, resource, id: idOf(kind, object.metadata), source: locate([]) };
}

function customNotTried(written: WrittenObject): NotTried {
  const { value, locate, apiVersion, kind, live } = written;
  // With no CustomResourceDefinition to give the scope, a live object shows it by its namespace, and the names of most
  // other cluster-scoped kinds start with "Cluster".
  const namespaced = Boolean(textAt(value, "metadata.namespace")) || !(live || /^Cluster[A-Z]/.test(kind));
  const object = objectOf(written, namespaced);
  const reason = `no CustomResourceDefinition in the input defines ${kind} in ${apiVersion}`;
  return { name: `${kind} ${keyFor(object.metadata)}`, source: locate([]), reason, object };
}

const lastOfEach = <T>(items: readonly T[], keyOf: (item: T) => string): T[] => [
  ...new Map(items.map((item) => [keyOf(item), item])).values(),
];

/** Reads objects as one input, in which any may define, own or refer to any other. */
function readInput(
  input: readonly WrittenObject[],
  { names, redactor }: ManifestContext,
  isSkipped: (object: WrittenObject) => boolean = () => false,
): { manifests: Manifest[]; notTried: NotTried[] } {
  for (const { kind, value } of input) redactor.noteObject(kind, value);
  for (const { kind, value } of input) if (kind === "CustomResourceDefinition") names.addCustomKind(value);
  const isMade = clusterMadeFilter(input);
  const kept: WrittenObject[] = [];
  const custom: NotTried[] = [];
  const namespaces = new Map<string, NotTried>();
  for (const object of input) {
    const namespace = clusterNamespaceOf(object);
    if (namespace !== undefined) {
      const reason = "its objects belong to the cluster that the dump came from";
      if (!namespaces.has(namespace))
        namespaces.set(namespace, { name: `namespace ${namespace}`, source: object.locate([]), reason });
    } else if (isMade(object)) continue;
    else if (isSkipped(object)) custom.push(customNotTried(object));
    else kept.push(object);
  }
  if (kept.length > MAX_OBJECTS)
    throw new UserError(`${kept[MAX_OBJECTS]?.locate([])}: that is over ${MAX_OBJECTS} objects`);
  const manifests = [...kept, ...missingReferences(kept, input, names)].map((object) =>
    manifestOf(object, kept, names),
  );
  for (const { object } of manifests) names.objects.add(object);
  return { manifests, notTried: [...namespaces.values(), ...lastOfEach(custom, ({ name }) => name)] };
}

/** Reads a drill's `manifests` or an `apply` step: a path, an object, or a list of either. */
export function readManifests(document: YamlDocument, context: ManifestContext): Manifest[] {
  const input = itemsOf(document).flatMap((item) => {
    const { value, locate } = item;
    return typeof value === "string"
      ? withLocation(locate([]), () => objectsAt(value, context))
      : writtenObjectsIn(item, context.names.namespace);
  });
  const { manifests } = readInput(input, context);
  if (manifests.length > 0 || input.length === 0) return manifests;
  throw new UserError(
    `${document.locate([])}: all of these objects belong to the cluster that they came from, so none is left to apply`,
  );
}

/** Reads all the paths as one input. Unlike a drill, `check` skips objects of unknown custom kinds, and lists them. */
export function readForCheck(
  paths: readonly string[],
  names: NameResolver,
  redactor: Redactor,
): { manifests: Manifest[]; notTried: NotTried[] } {
  const context = { names, redactor, variables: {}, base: "." };
  const input = paths.flatMap((path) => objectsAt(path, context));
  const { manifests, notTried } = readInput(input, context, (object) => isUnknownCustomKind(object, names));
  // As with kubectl, the last of two with one name wins.
  return { manifests: lastOfEach(manifests, ({ resource, id }) => `${resource.id} ${id}`), notTried };
}
