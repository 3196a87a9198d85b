// Splits replies to components, so that no gRPC message grows with the cluster's data.
import { chunksWithin } from "#base/collections";
import type { ReplyInit } from "#proto/api";

const MESSAGE_BYTES = 4 * 2 ** 20;

const byteLength = ({ length }: Uint8Array): number => length;

const sizeOf = ({ body, items }: ReplyInit): number =>
  (body?.length ?? 0) + (items ?? []).reduce((sum, item) => sum + item.length, 0);

/** Splits a long list into several replies with the same id. */
function partsOf(reply: ReplyInit): ReplyInit[] {
  if (!reply.items?.length) return [reply];
  const parts = [...chunksWithin(reply.items, MESSAGE_BYTES, byteLength)];
  return parts.map((items, at) => ({ ...reply, items, more: at < parts.length - 1 }));
}

/** Groups the replies, in order, into one or more messages. */
export const inMessages = (replies: readonly ReplyInit[]): Iterable<ReplyInit[]> =>
  chunksWithin(replies.flatMap(partsOf), MESSAGE_BYTES, sizeOf);
