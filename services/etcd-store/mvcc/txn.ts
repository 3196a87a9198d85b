import { CompareResult, CompareTarget } from "#proto/etcd";
import type { Compare, DeleteRangeRequest, PutRequest, RequestOp, TxnRequest } from "#proto/etcd";
import type { DeleteRangeResponseInit, PutResponseInit, ResponseOpInit, TxnResponseInit } from "#proto/etcd";
import { etcdError } from "../errors.ts";
import type { Change } from "./key-index.ts";
import { keyOf, rangeOf } from "./key-range.ts";
import type { Keyspace } from "./keyspace.ts";
import { readRange } from "./range.ts";
import { validateTxn } from "./validate.ts";

const NO_BYTES = Buffer.alloc(0);

/** The operations that the comparisons chose, nested transactions included. */
interface Branch {
  readonly succeeded: boolean;
  readonly steps: readonly (RequestOp | Branch)[];
}

/**
 * Stages a transaction under one new revision, by the rules of etcd's server/etcdserver/txn/txn.go. A transaction
 * that is refused has staged nothing.
 */
export function runTxn(keyspace: Keyspace, txn: TxnRequest): TxnResponseInit {
  validateTxn(txn);
  const { succeeded, responses } = run(keyspace, choose(keyspace, txn), keyspace.revision + 1);
  return { header: { revision: keyspace.revision }, succeeded, responses };
}

/** Chooses the operations to run. Every comparison and check sees the store as it was before the transaction. */
function choose(keyspace: Keyspace, txn: TxnRequest): Branch {
  const succeeded = txn.compare.every((compare) => holds(keyspace, compare));
  const steps = (succeeded ? txn.success : txn.failure).map((op) => {
    if (op.requestRange) keyspace.checkReadable(op.requestRange.revision);
    if (op.requestPut) checkPut(keyspace, op.requestPut);
    return op.requestTxn ? choose(keyspace, op.requestTxn) : op;
  });
  return { succeeded, steps };
}

function checkPut(keyspace: Keyspace, { key, lease, ignoreValue, ignoreLease }: PutRequest): void {
  if ((ignoreValue || ignoreLease) && !keyspace.latest(keyOf(key))) throw etcdError("keyNotFound");
  // This store grants no leases.
  if (lease !== 0) throw etcdError("leaseNotFound");
}

function holds(keyspace: Keyspace, compare: Compare): boolean {
  const changes = keyspace.index.within(rangeOf(compare), keyspace.revision);
  if (changes.length > 0)
    return changes.every((change) => accepts(compare, order(keyspace, compare, change)));
  // A missing key has zero for every number, and no value to compare.
  return compare.target !== CompareTarget.VALUE && accepts(compare, order(keyspace, compare, undefined));
}

/** Compares the stored value with the request's. The result is above zero if the stored one is the greater. */
function order(keyspace: Keyspace, compare: Compare, change: Change | undefined): number {
  switch (compare.target) {
    case CompareTarget.VERSION:
      return (change?.version ?? 0) - (compare.version ?? 0);
    case CompareTarget.CREATE:
      return (change?.createRevision ?? 0) - (compare.createRevision ?? 0);
    case CompareTarget.MOD:
      return (change?.modRevision ?? 0) - (compare.modRevision ?? 0);
    case CompareTarget.VALUE:
      return Buffer.compare(change ? keyspace.comparedValue(change) : NO_BYTES, compare.value ?? NO_BYTES);
    default:
      return 0 - (compare.lease ?? 0);
  }
}

function accepts({ result }: Compare, order: number): boolean {
  if (result === CompareResult.GREATER) return order > 0;
  if (result === CompareResult.LESS) return order < 0;
  return (order === 0) === (result === CompareResult.EQUAL);
}

function run(keyspace: Keyspace, { succeeded, steps }: Branch, revision: number): TxnResponseInit {
  const responses = steps.map((step): ResponseOpInit => {
    if ("steps" in step) return { responseTxn: run(keyspace, step, revision) };
    if (step.requestPut) return { responsePut: put(keyspace, step.requestPut, revision) };
    if (step.requestRange) return { responseRange: readRange(keyspace, step.requestRange) };
    return {
      responseDeleteRange: step.requestDeleteRange && remove(keyspace, step.requestDeleteRange, revision),
    };
  });
  return { header: {}, succeeded, responses };
}

function put(keyspace: Keyspace, request: PutRequest, revision: number): PutResponseInit {
  const key = keyOf(request.key);
  const current = request.prevKv || request.ignoreValue ? keyspace.latest(key) : undefined;
  const previous = current && keyspace.read(current);
  keyspace.stage(key, request.ignoreValue ? (previous?.value ?? NO_BYTES) : request.value, revision);
  return { header: { revision }, prevKv: request.prevKv ? previous : undefined };
}

function remove(keyspace: Keyspace, request: DeleteRangeRequest, revision: number): DeleteRangeResponseInit {
  const deleted = keyspace.index.within(rangeOf(request), keyspace.revision);
  const prevKvs = request.prevKv ? deleted.map((change) => keyspace.read(change)) : [];
  for (const { key } of deleted) keyspace.stage(key, undefined, revision);
  return { header: { revision: keyspace.revision }, deleted: deleted.length, prevKvs };
}
