import { SortOrder, SortTarget, type RangeRequest, type RangeResponseInit } from "#proto/etcd";
import type { Change } from "./key-index.ts";
import { keyOf, rangeOf } from "./key-range.ts";
import type { Keyspace } from "./keyspace.ts";

export function readRange(keyspace: Keyspace, request: RangeRequest): RangeResponseInit {
  const { revision, limit, keysOnly, countOnly } = request;
  const header = { revision: keyspace.revision };
  const all = keyspace.index.within(rangeOf(request), revision > 0 ? revision : keyspace.revision);
  if (countOnly) return { header, count: all.length };

  const matching = sorted(
    keyspace,
    all.filter((change) => withinBounds(change, request)),
    request,
  );
  const page = limit > 0 ? matching.slice(0, limit) : matching;
  return {
    header,
    kvs: page.map((change) => keyspace.read(change, keysOnly)),
    more: page.length < matching.length,
    count: all.length,
  };
}

const between = (value: number, min: number, max: number): boolean =>
  value >= min && (max === 0 || value <= max);

const withinBounds = (change: Change, request: RangeRequest): boolean =>
  between(change.modRevision, request.minModRevision, request.maxModRevision) &&
  between(change.createRevision, request.minCreateRevision, request.maxCreateRevision);

function compareRanks(a: number | string, b: number | string): number {
  if (a === b) return 0;
  return a < b ? -1 : 1;
}

function sorted(keyspace: Keyspace, byKey: Change[], { sortOrder, sortTarget }: RangeRequest): Change[] {
  const descending = sortOrder === SortOrder.DESCEND;
  if (sortTarget === SortTarget.BY_KEY) return descending ? byKey.reverse() : byKey;
  const rank = (change: Change): number | string => {
    if (sortTarget === SortTarget.BY_VERSION) return change.version;
    if (sortTarget === SortTarget.BY_CREATE) return change.createRevision;
    if (sortTarget === SortTarget.BY_MOD) return change.modRevision;
    return keyOf(keyspace.read(change).value ?? Buffer.alloc(0));
  };
  const sign = descending ? -1 : 1;
  return byKey
    .map((change) => ({ change, rank: rank(change) }))
    .sort((a, b) => sign * compareRanks(a.rank, b.rank))
    .map(({ change }) => change);
}
