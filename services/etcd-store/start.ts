import type { ServiceDeps } from "#component/service-deps";
import { AuthService, BatchService, KVService, WatchService } from "#proto/etcd";
import type { StoreLaunch } from "#protocol/messages/launch";
import { readOnScrape } from "#telemetry/metrics";
import { authHandlers } from "./auth-service.ts";
import { Committer } from "./committer.ts";
import { batchHandlers, kvHandlers } from "./kv-service.ts";
import { Keyspace } from "./mvcc/keyspace.ts";
import type { RecordStore } from "./mvcc/record-store.ts";
import { WatchStreams } from "./watch-service.ts";

export interface StoreDeps extends ServiceDeps<StoreLaunch> {
  readonly records: RecordStore;
}

export async function start(deps: StoreDeps): Promise<void> {
  const { launch, clock, metrics, records } = deps;
  const keyspace = new Keyspace(records, clock);
  const streams = new WatchStreams(keyspace, clock);
  const committer = new Committer(keyspace, () => streams.wakeAll(), deps);

  const report = (name: string, help: string, read: () => number): unknown =>
    readOnScrape(metrics, `kubedrill_store_${name}`, help, {}, read);
  report("revision", "The newest revision.", () => keyspace.revision);
  report("compacted_revision", "The oldest revision that can be read.", () => keyspace.compacted);
  report("keys", "Keys, with deleted ones until they are compacted.", () => keyspace.index.size);

  await deps.rpc
    .serve(launch.store)
    .add(KVService, kvHandlers(keyspace, committer))
    .add(BatchService, batchHandlers(committer))
    .add(AuthService, authHandlers(launch.store.token), { checksCallers: true })
    .add(WatchService, streams)
    .listen();
}
