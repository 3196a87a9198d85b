// Fences the writes of deposed leaders. A Lease changes with each renewal, so its holder and term have a key of their
// own for transactions to compare.
import { ApiError } from "#kube/api-error";
import { leases } from "#kube/resources";
import type { KubeObject, Lease } from "#kube/types";
import type { FenceInit } from "#proto/api";
import { CompareTarget, type CompareInit, type RequestOpInit, type TxnResponse } from "#proto/etcd";
import { termKey } from "./keys.ts";

const termText = (term: number | null | undefined, holder: string | null | undefined): string =>
  `${term ?? 0}/${holder ?? ""}`;

const termOf = (lease: Lease | undefined): string | undefined =>
  lease && termText(lease.spec.leaseTransitions, lease.spec.holderIdentity);

/** Returns the operations that keep a Lease's term key in step with this change of an object. */
export function termWrites(resourceId: string, before?: KubeObject, after?: KubeObject): RequestOpInit[] {
  const metadata = (after ?? before)?.metadata;
  if (resourceId !== leases.id || metadata?.namespace !== "kube-system") return [];
  const term = termOf(after as Lease | undefined);
  if (term === termOf(before as Lease | undefined)) return [];
  const key = termKey(metadata.name);
  return [term ? { requestPut: { key, value: Buffer.from(term) } } : { requestDeleteRange: { key } }];
}

export const holdsTerm = ({ lease, term, holder }: FenceInit): CompareInit => ({
  key: termKey(lease ?? ""),
  target: CompareTarget.VALUE,
  value: Buffer.from(termText(term, holder)),
});

/** Reads the term in a transaction's failure branch, so that `checkTerm` can tell why it failed. */
export const readTerm = ({ lease }: FenceInit): RequestOpInit => ({
  requestRange: { key: termKey(lease ?? "") },
});

export function checkTerm({ lease, term, holder }: FenceInit, failed: TxnResponse): void {
  const stored = failed.responses[0]?.responseRange?.kvs?.[0]?.value;
  if (stored && Buffer.from(stored).toString() === termText(term, holder)) return;
  throw new ApiError(409, "Fenced", `${holder} no longer holds term ${term ?? 0} of the lease ${lease}`);
}
