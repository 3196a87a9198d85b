// The requests that both transports hand to the core, and its responses.
import type { KubeObject } from "#kube/types";
import type { FenceInit } from "#proto/api";
import type { UserInfo } from "../auth/user.ts";
import type { Repeats } from "../codec/repeated-keys.ts";
import type { MaybePromise } from "../maybe-promise.ts";
import type { ApiResource } from "../registry/registry.ts";

export interface Target {
  readonly resource: ApiResource;
  /** Empty for all namespaces, or for a cluster-scoped resource. */
  readonly namespace: string;
  readonly name: string;
  readonly subresource: string;
}

export interface ReadRequest extends Target {
  /** An empty version asks for the latest state, which takes a call to the store. */
  readonly resourceVersion?: string;
}

export interface ListRequest extends ReadRequest {
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
  readonly resourceVersionMatch?: string;
  readonly limit?: number;
  readonly continueToken?: string;
  readonly sendInitialEvents?: boolean;
}

export type FieldValidation = "Ignore" | "Warn" | "Strict";

export interface WriteRequest extends Target {
  readonly user: UserInfo;
  /** The object, the patch or the DeleteOptions: parsed, but not yet checked. */
  readonly body: unknown;
  readonly repeats?: Repeats;
  readonly patchType?: string;
  readonly dryRun?: boolean;
  readonly fieldValidation?: FieldValidation;
  /** The manager that comes to own the fields that this write sets. */
  readonly fieldManager?: string;
  /** An apply takes over the fields that other managers own, instead of failing with a conflict. */
  readonly force?: boolean;
  /** The request came over HTTP, not from a component. */
  readonly byUser?: boolean;
  readonly fence?: FenceInit;
  /** Receives the warnings. A caller that cannot show them leaves it out. */
  readonly warn?: (text: string) => void;
}

/** Answers a creation that stores nothing, such as a TokenReview, with an object. */
export type Review = (request: WriteRequest) => MaybePromise<object>;

/** An object together with its JSON. Every stored Entry is an Item. */
export interface Item {
  readonly object: KubeObject;
  readonly json: Buffer;
}

export interface ApiResponse {
  readonly code: number;
  readonly json: Buffer;
  /** The revision of a write's change, or the object's own revision if nothing changed. */
  readonly revision: number;
  /** The key of the written object, if `json` is that object exactly as it is stored. */
  readonly key?: string;
}

export interface ListMetadata {
  readonly resourceVersion?: string;
  readonly continue?: string;
  readonly remainingItemCount?: number;
}

export interface ListPage {
  /** The objects, in their stored form. */
  readonly items: readonly Item[];
  readonly metadata: ListMetadata;
}

export const toJson = (value: unknown): Buffer => Buffer.from(JSON.stringify(value));
