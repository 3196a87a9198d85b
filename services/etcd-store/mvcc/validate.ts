// The checks of a request that do not depend on the store's content, as in etcd's
// server/etcdserver/api/v3rpc/key.go. The limits are etcd's defaults.
import { SortOrder, SortTarget } from "#proto/etcd";
import type { PutRequest, RangeRequest, RequestOp, TxnRequest } from "#proto/etcd";
import { etcdError } from "../errors.ts";
import { contains, keyOf, rangeOf, type KeyRange } from "./key-range.ts";

const MAX_TXN_OPS = 128;
const MAX_REQUEST_BYTES = 1.5 * 2 ** 20;

export function validateRange(request: RangeRequest): void {
  requireKey(request);
  if (!(request.sortOrder in SortOrder && request.sortTarget in SortTarget)) throw etcdError("invalidSort");
}

export function validateTxn(txn: TxnRequest): void {
  if (checkedBytes(txn, MAX_TXN_OPS) > MAX_REQUEST_BYTES) throw etcdError("tooLarge");
  for (const branch of [txn.success, txn.failure])
    if (branch.length > 1 || branch[0]?.requestTxn) writesOf(branch);
}

function requireKey({ key }: { readonly key: Uint8Array }): void {
  if (key.length === 0) throw etcdError("emptyKey");
}

function validatePut(put: PutRequest): void {
  requireKey(put);
  if (put.ignoreValue && put.value.length > 0) throw etcdError("valueProvided");
  if (put.ignoreLease && put.lease !== 0) throw etcdError("leaseProvided");
}

/** Checks each operation, and adds up the keys and values that the transaction would store. */
function checkedBytes({ compare, success, failure }: TxnRequest, allowedOps: number): number {
  const ops = Math.max(compare.length, success.length, failure.length);
  if (ops > allowedOps) throw etcdError("tooManyOps");
  compare.forEach(requireKey);
  let bytes = 0;
  for (const op of [...success, ...failure]) {
    if (op.requestRange) validateRange(op.requestRange);
    else if (op.requestDeleteRange) requireKey(op.requestDeleteRange);
    else if (op.requestTxn) bytes += checkedBytes(op.requestTxn, allowedOps - ops);
    else if (op.requestPut) {
      validatePut(op.requestPut);
      bytes += op.requestPut.key.length + op.requestPut.value.length;
    } else throw etcdError("keyNotFound");
  }
  return bytes;
}

interface Writes {
  readonly puts: string[];
  readonly deletions: KeyRange[];
}

/** Refuses a branch that could change one key twice. Overlapping deletions change it once. */
function writesOf(branch: readonly RequestOp[]): Writes {
  const all: Writes = { puts: [], deletions: [] };
  for (const op of branch) {
    const own = writesOfOp(op);
    if (touchesPuts(all, own) || touchesPuts(own, all)) throw etcdError("duplicateKey");
    all.puts.push(...own.puts);
    all.deletions.push(...own.deletions);
  }
  return all;
}

function writesOfOp({ requestPut, requestDeleteRange, requestTxn }: RequestOp): Writes {
  const branches = requestTxn ? [writesOf(requestTxn.success), writesOf(requestTxn.failure)] : [];
  return {
    puts: requestPut ? [keyOf(requestPut.key)] : branches.flatMap(({ puts }) => puts),
    deletions: requestDeleteRange ? [rangeOf(requestDeleteRange)] : branches.flatMap((b) => b.deletions),
  };
}

const touchesPuts = (writes: Writes, { puts }: Writes): boolean =>
  puts.some((key) => writes.puts.includes(key) || writes.deletions.some((range) => contains(range, key)));
