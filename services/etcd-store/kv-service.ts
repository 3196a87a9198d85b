import { RequestOp, TxnRequest, type BatchService, type KVService } from "#proto/etcd";
import type { RequestOpInit, ResponseOpInit, TxnResponseInit } from "#proto/etcd";
import { RpcError } from "#transport/rpc";
import type { Handlers } from "#transport/rpc-server";
import { diskFailure, type Committer } from "./committer.ts";
import type { Keyspace } from "./mvcc/keyspace.ts";
import { readRange } from "./mvcc/range.ts";
import { validateRange } from "./mvcc/validate.ts";

/** The number of one stream's batches that may wait for their answers before the stream is read no further. */
const MAX_UNANSWERED_BATCHES = 256;

export function kvHandlers(keyspace: Keyspace, committer: Committer): Handlers<typeof KVService> {
  const txn = async (request: TxnRequest): Promise<TxnResponseInit> => {
    const [outcome = {}] = await committer.submit([request]);
    if (outcome instanceof RpcError) throw outcome;
    return outcome;
  };
  const runAsTxn = async (op: RequestOpInit): Promise<ResponseOpInit | undefined> =>
    (await txn(new TxnRequest({ success: [new RequestOp(op)] }))).responses?.[0];

  return {
    txn,
    put: async (requestPut) => (await runAsTxn({ requestPut }))?.responsePut ?? {},
    deleteRange: async (requestDeleteRange) =>
      (await runAsTxn({ requestDeleteRange }))?.responseDeleteRange ?? {},
    range(request) {
      validateRange(request);
      keyspace.checkReadable(request.revision);
      return readRange(keyspace, request);
    },
    async compact({ revision }) {
      await keyspace.compact(revision).catch((error: unknown) => Promise.reject(diskFailure(error)));
      return { header: { revision: keyspace.revision } };
    },
  };
}

export function batchHandlers(committer: Committer): Handlers<typeof BatchService> {
  return {
    async commit(batches, { send }) {
      // Reading on while earlier batches wait lets them share a commit.
      let answered = Promise.resolve();
      let unanswered = 0;
      for await (const { txns } of batches) {
        const submitted = committer.submit(txns);
        answered = answered.then(async () => {
          const outcomes = (await submitted).map((outcome) =>
            outcome instanceof RpcError
              ? { errorCode: outcome.code, errorMessage: outcome.message }
              : { response: outcome },
          );
          await send({ outcomes });
          unanswered--;
        });
        unanswered++;
        if (unanswered >= MAX_UNANSWERED_BATCHES) await answered;
      }
      await answered;
    },
  };
}
