// The errors of etcd's api/v3rpc/rpctypes/error.go. Its clients recognise an error by the exact text.
import { RpcCode, RpcError } from "#transport/rpc";

const ERRORS = {
  emptyKey: [RpcCode.INVALID_ARGUMENT, "key is not provided"],
  keyNotFound: [RpcCode.INVALID_ARGUMENT, "key not found"],
  valueProvided: [RpcCode.INVALID_ARGUMENT, "value is provided"],
  leaseProvided: [RpcCode.INVALID_ARGUMENT, "lease is provided"],
  tooManyOps: [RpcCode.INVALID_ARGUMENT, "too many operations in txn request"],
  duplicateKey: [RpcCode.INVALID_ARGUMENT, "duplicate key given in txn request"],
  invalidSort: [RpcCode.INVALID_ARGUMENT, "invalid sort option"],
  tooLarge: [RpcCode.INVALID_ARGUMENT, "request is too large"],
  leaseNotFound: [RpcCode.NOT_FOUND, "requested lease not found"],
  compacted: [RpcCode.OUT_OF_RANGE, "mvcc: required revision has been compacted"],
  futureRevision: [RpcCode.OUT_OF_RANGE, "mvcc: required revision is a future revision"],
  noSpace: [RpcCode.RESOURCE_EXHAUSTED, "mvcc: database space exceeded"],
  tooManyRequests: [RpcCode.RESOURCE_EXHAUSTED, "too many requests"],
} as const;

export function etcdError(name: keyof typeof ERRORS): RpcError {
  const [code, text] = ERRORS[name];
  return new RpcError(code, `etcdserver: ${text}`);
}
