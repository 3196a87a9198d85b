import type { ComponentDeps } from "#base/component-deps";
import type { Random } from "#base/random";
import type { Moment } from "#base/time";
import { keyFor } from "#kube/meta";
import type { Resource } from "#kube/resources";
import type { KubeObject } from "#kube/types";
import type { Capabilities } from "#protocol/settings/isolation";
import type { AdmissionChain } from "../admission/chain.ts";
import type { CelEngine } from "../cel-engine.ts";
import type { WriteContext } from "../kinds/kind-rules.ts";
import type { KeysOf } from "../storage/collection.ts";
import type { WatchCache } from "../storage/watch-cache.ts";
import { WriteAttempt } from "../storage/write-attempt.ts";
import type { ObjectWriter } from "../storage/writer.ts";
import type { WriteRequest } from "./request.ts";

/** The parts that every kind of write uses. */
export interface WriteDeps extends Pick<ComponentDeps, "clock" | "random"> {
  readonly writer: ObjectWriter;
  readonly cache: WatchCache;
  readonly admission: AdmissionChain;
  readonly capabilities: Capabilities;
  readonly loadCel: () => CelEngine;
}

/** The WriteContext of one attempt at a write. */
export class AttemptContext implements WriteContext {
  readonly now: Moment;
  readonly random: Random;
  readonly capabilities: Capabilities;
  readonly subresource: string;
  readonly loadCel: () => CelEngine;
  readonly warn: WriteRequest["warn"];
  private readonly cache: WatchCache;

  /** Without an attempt, it serves the admission of a request that stores no object of its own. */
  constructor(
    { cache, capabilities, clock, random, loadCel }: WriteDeps,
    { subresource, warn }: Pick<WriteRequest, "subresource" | "warn">,
    private readonly attempt = new WriteAttempt(undefined, new Set()),
  ) {
    this.subresource = subresource;
    this.warn = warn;
    this.loadCel = loadCel;
    this.now = clock.now();
    this.random = random;
    this.capabilities = capabilities;
    this.cache = cache;
  }

  get<T extends KubeObject>({ id }: Resource<T>, namespace: string | undefined, name: string): T | undefined {
    return this.cache.collection(id).get(keyFor({ namespace, name }))?.object as T | undefined;
  }

  getAndGuard<T extends KubeObject>({ id }: Resource<T>, name: string): T | undefined {
    const entry = this.cache.collection(id).get(name);
    if (entry) this.attempt.guards.push({ resourceId: id, key: name, revision: entry.revision });
    return entry?.object as T | undefined;
  }

  list<T extends KubeObject>({ id }: Resource<T>, namespace?: string): readonly T[] {
    return this.cache.collection(id).objectsIn({ namespace }) as T[];
  }

  anyHas<T extends KubeObject>(
    { id }: Resource<T>,
    keysOf: (object: T) => readonly string[],
    key: string,
  ): boolean {
    const index = this.cache.collection(id).indexBy(keysOf as KeysOf);
    return index.count(key) > 0;
  }

  claim(name: string): boolean {
    return this.attempt.claim(name);
  }
}
