// What both transports hand to the core, and what they get back.
import type { KubeObject } from "#kube/types";
import type { FenceInit } from "#proto/api";
import type { UserInfo } from "../auth/user.ts";
import type { Repeats } from "../codec/repeated-keys.ts";
import type { ApiResource } from "../registry/registry.ts";

export interface Target {
  readonly resource: ApiResource;
  /** Empty for all namespaces, or where the resource has none. */
  readonly namespace: string;
  readonly name: string;
  readonly subresource: string;
}

export interface ReadRequest extends Target {
  /** Empty asks for the latest state, which needs the store. */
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
  /** Parsed, but not checked: the object, the patch or DeleteOptions. */
  readonly body: unknown;
  readonly repeats?: Repeats;
  readonly patchType?: string;
  readonly dryRun?: boolean;
  readonly fieldValidation?: FieldValidation;
  /** Who comes to own the fields that it sets. */
  readonly fieldManager?: string;
  /** For an apply: take fields that others own. */
  readonly force?: boolean;
  /** It came over HTTP, not from a component. */
  readonly byUser?: boolean;
  readonly fence?: FenceInit;
  /** Given by callers who can show warnings. */
  readonly warn?: (text: string) => void;
}

/** An object and its JSON. Every stored Entry is one. */
export interface Item {
  readonly object: KubeObject;
  readonly json: Buffer;
}

export interface Answer {
  readonly code: number;
  readonly json: Buffer;
  /** For a write: the revision of its change, or the object's own if nothing changed. */
  readonly revision: number;
}

export interface ListMetadata {
  readonly resourceVersion?: string;
  readonly continue?: string;
  readonly remainingItemCount?: number;
}

export interface Page {
  /** In their stored form. */
  readonly items: readonly Item[];
  readonly metadata: ListMetadata;
}

export const toJson = (value: unknown): Buffer => Buffer.from(JSON.stringify(value));
