// Shows a request to webhooks and admission policies, in the version that each has asked for, and takes their changes.
// Upstream: staging/src/k8s.io/apiserver/pkg/admission/conversion.go.
import { isJsonObject, type JsonObject } from "#kube/json";
import type { DeleteOptions, KubeObject } from "#kube/types";
import type { ExternalRequest, VersionedObjects } from "../admission/plugin.ts";
import { cloneJson } from "../codec/json.ts";
import { inServedForm, objectInVersionOf, type ApiResource } from "../registry/registry.ts";
import { readInput, type BodyType, type Editable } from "./input.ts";
import type { WriteRequest } from "./request.ts";
import { toStored, viewOf } from "./views.ts";

function replaceContent(object: object, next: object): void {
  for (const key of Object.keys(object)) delete (object as JsonObject)[key];
  Object.assign(object, next);
}

/** The request as it would be for a webhook's patched object, whose unknown fields are dropped in silence. */
const forPatched = (request: WriteRequest, resource = request.resource): WriteRequest => ({
  ...request,
  resource,
  repeats: undefined,
  patchType: undefined,
  fieldValidation: "Ignore",
});

abstract class ExternalWrite implements ExternalRequest {
  constructor(protected readonly request: WriteRequest) {}

  warn(text: string): void {
    this.request.warn?.(text);
  }

  abstract options(): object;
  abstract objectsIn(version: ApiResource): Promise<VersionedObjects>;

  protected optionsOfKind(kind: string): object {
    const { dryRun, fieldManager, fieldValidation } = this.request;
    return {
      kind,
      apiVersion: "meta.k8s.io/v1",
      dryRun: dryRun ? ["All"] : undefined,
      fieldManager,
      fieldValidation,
    };
  }
}

/** A creation or an update. */
export class ExternalObjectWrite extends ExternalWrite {
  constructor(
    request: WriteRequest,
    private readonly object: Editable,
    private readonly old: KubeObject | undefined,
    /** The object has a generated name, which Kubernetes would not have generated yet. */
    private readonly hidesName: boolean,
  ) {
    super(request);
  }

  options(): object {
    return this.optionsOfKind(this.old ? "UpdateOptions" : "CreateOptions");
  }

  async objectsIn(version: ApiResource): Promise<VersionedObjects> {
    const { object, hidesName } = this;
    const request = forPatched(this.request, version);
    const view = viewOf(request);
    const convert = async (each: KubeObject, to: ApiResource): Promise<KubeObject> =>
      version === this.request.resource ? each : objectInVersionOf(to, each, this.request.warn);
    const old = this.old && (await convert(this.old, version));
    const named = hidesName ? { ...object, metadata: { ...object.metadata, name: undefined } } : object;
    return {
      object: view.read(await convert(named as KubeObject, version)),
      oldObject: old ? view.read(old) : null,
      replaceObject: async (document) => {
        const input = readInput(request, view, document);
        const { name, generateName } = object.metadata;
        if (hidesName && !input.metadata.name && input.metadata.generateName === generateName)
          input.metadata.name = name;
        // The view puts back what this URL may not change, such as the status.
        const next = old ? view.write(input, old, request) : toStored(input, request);
        replaceContent(object, await convert(next, this.request.resource));
      },
    };
  }
}

/** A POST whose body is not stored: a binding or an eviction. */
export class ExternalAction extends ExternalWrite {
  constructor(
    request: WriteRequest,
    private readonly type: BodyType,
    private readonly body: Editable,
  ) {
    super(request);
  }

  options(): object {
    return this.optionsOfKind("CreateOptions");
  }

  objectsIn(): Promise<VersionedObjects> {
    const replaceObject = (document: unknown): void =>
      replaceContent(this.body, readInput(forPatched(this.request), this.type, document));
    return Promise.resolve({ object: this.body, oldObject: null, replaceObject });
  }
}

export class ExternalDeletion extends ExternalWrite {
  constructor(
    request: WriteRequest,
    private readonly old: KubeObject,
    private readonly deleteOptions: DeleteOptions,
  ) {
    super(request);
  }

  options(): object {
    const dryRun = this.request.dryRun ? ["All"] : this.deleteOptions.dryRun;
    return { ...this.deleteOptions, kind: "DeleteOptions", apiVersion: "meta.k8s.io/v1", dryRun };
  }

  async objectsIn(version: ApiResource): Promise<VersionedObjects> {
    return {
      object: null,
      oldObject: inServedForm(version, await objectInVersionOf(version, this.old, this.request.warn)),
    };
  }
}

/** A connection to a pod, such as `exec`. Its object holds the options of the URL's query. */
export class ExternalConnection implements ExternalRequest {
  constructor(
    private readonly connectOptions: JsonObject,
    readonly warn: (text: string) => void,
  ) {}

  options(): null {
    return null;
  }

  objectsIn(): Promise<VersionedObjects> {
    const replaceObject = (document: unknown): void => {
      if (!isJsonObject(document)) throw new Error("the options are not an object");
      replaceContent(this.connectOptions, cloneJson(document));
    };
    return Promise.resolve({ object: this.connectOptions, oldObject: null, replaceObject });
  }
}
