// A cluster's exclusive claim on the user's own etcd. Two clusters in one etcd would have their controllers undo each
// other's work.
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Clock } from "#base/clock";
import { messageOf, UserError } from "#base/errors";
import { realSeconds } from "#base/time";
import { newToken } from "#base/tokens";
import { CompareTarget, KVService, type TxnRequestInit, type TxnResponse } from "#proto/etcd";
import { readServers, type ServerSettings } from "#protocol/settings/servers";
import { EtcdClient, isOutage } from "#transport/etcd-client";
import { GrpcClient } from "#transport/grpc-client";
import { asBuffer } from "#transport/rpc";
import { readJsonFile, writePrivateFile, type StateFolder } from "./state-folder.ts";

const PREFIX = "/kubedrill/";
const ALL_KEYS = { key: Buffer.from(PREFIX), rangeEnd: Buffer.from("/kubedrill0") };
const OWNER_KEY = Buffer.from(`${PREFIX}owner`);
const TIMEOUT = realSeconds(10);
const HOW_TO_CLEAR = `\`etcdctl del --prefix ${PREFIX}\``;

/** The record of a claim, which is stored in place of the data in the store's folder. */
interface Claim {
  readonly owner: string;
  readonly settings: ServerSettings;
}

const claimFile = (folder: StateFolder): string => join(folder.store, "external.json");

/** Runs a transaction on the first etcd member that answers. The transaction must be safe to run twice. */
async function onAnyMember(
  settings: ServerSettings,
  clock: Clock,
  txn: TxnRequestInit,
): Promise<TxnResponse> {
  const failures: string[] = [];
  let client: EtcdClient | undefined;
  try {
    client = new EtcdClient(
      (endpoint, options) => new GrpcClient(endpoint, options),
      readServers("store", settings),
      clock,
      TIMEOUT,
    );
    for (const url of settings.urls) {
      try {
        return await client.call(KVService.txn, txn);
      } catch (error) {
        if (!isOutage(error)) throw error;
        failures.push(`\n  ${url}: ${messageOf(error).trim()}`);
      }
    }
  } catch (error) {
    throw new UserError(`cannot use etcd: ${messageOf(error)}`);
  } finally {
    client?.close();
  }
  throw new UserError(`cannot reach etcd:${failures.join("")}`);
}

/**
 * Claims the etcd that `settings` names. Throws a `UserError` if another cluster has it, or if this cluster's kept
 * objects are in a different store.
 */
export async function claimStore(
  folder: StateFolder,
  settings: ServerSettings | undefined,
  clock: Clock,
): Promise<void> {
  const kept = readJsonFile<Claim>(claimFile(folder));
  const elsewhere = (where: string): UserError =>
    new UserError(
      `this cluster's objects were kept in ${where}; use that, or erase them with ${folder.eraseCommand}`,
    );
  if (!settings) {
    if (kept) throw elsewhere(`the etcd at ${kept.settings.urls.join(", ")}`);
    return;
  }
  if (!kept && existsSync(folder.store)) throw elsewhere("its own store");

  const owner = kept?.owner ?? newToken();
  const write = (): void => {
    mkdirSync(folder.store, { recursive: true, mode: 0o700 });
    writePrivateFile(claimFile(folder), JSON.stringify({ owner, settings } satisfies Claim));
  };
  const read = { requestRange: { key: OWNER_KEY } };
  const take = { requestPut: { key: OWNER_KEY, value: Buffer.from(owner) } };
  const { responses } = await onAnyMember(settings, clock, {
    compare: [{ key: OWNER_KEY, target: CompareTarget.MOD, modRevision: 0 }],
    success: kept ? [read] : [take, read],
    failure: [read],
  });
  const value = responses.at(-1)?.responseRange?.kvs?.[0]?.value;
  if (value && asBuffer(value).toString() === owner) return write();
  if (kept) throw elsewhere("an etcd other than this one, or it has lost them");
  throw new UserError(
    `this etcd holds another kubedrill cluster; take that one down, or erase it with ${HOW_TO_CLEAR}`,
  );
}

/**
 * Erases the cluster's keys, if it has any in an external etcd. Gives a message instead of throwing, since the
 * cluster's files are removed regardless.
 */
export async function releaseStore(folder: StateFolder, clock: Clock): Promise<string | undefined> {
  try {
    const claim = readJsonFile<Claim>(claimFile(folder));
    if (!claim) return undefined;
    await onAnyMember(claim.settings, clock, {
      compare: [{ key: OWNER_KEY, target: CompareTarget.VALUE, value: Buffer.from(claim.owner) }],
      success: [{ requestDeleteRange: ALL_KEYS }],
    });
    return undefined;
  } catch (error) {
    return `The cluster's objects are still in etcd; erase them with ${HOW_TO_CLEAR}. The cause: ${messageOf(error)}`;
  }
}
