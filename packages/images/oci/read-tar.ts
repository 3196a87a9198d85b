import type { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { extract, type Header } from "tar-stream";
import type { Chunks } from "./decompress.ts";

export interface TarEntry {
  readonly type: Header["type"] | null;
  readonly path: string;
  /** Where a link or a symbolic link points. */
  readonly target: string;
  readonly mode: number;
  readonly uid: number;
  readonly gid: number;
  readonly mtimeSeconds: number;
  readonly hasCapabilities: boolean;
  readonly content: Chunks;
}

function entryOf(header: Header, content: Chunks): TarEntry {
  const pax = (header.pax ?? {}) as Readonly<Record<string, string | undefined>>;
  return {
    type: header.type === "contiguous-file" ? "file" : header.type,
    path: header.name,
    target: header.linkname ?? "",
    mode: header.mode & 0o7777,
    uid: Number(pax.uid ?? header.uid),
    gid: Number(pax.gid ?? header.gid),
    mtimeSeconds: Math.min(Math.max(0, Number(pax.mtime ?? header.mtime.getTime() / 1000) || 0), 2 ** 33),
    hasCapabilities: "SCHILY.xattr.security.capability" in pax,
    content,
  };
}

/** Calls `visit` for one entry at a time, and skips whatever content it leaves unread. */
export async function readTar(chunks: Chunks, visit: (entry: TarEntry) => Promise<void>): Promise<void> {
  const parser = extract();
  let visiting = Promise.resolve();
  parser.on("entry", (header, content, next) => {
    visiting = visit(entryOf(header, content as Chunks));
    visiting.then(() => {
      content.resume();
      next();
    }, next);
  });
  try {
    await pipeline(chunks, parser as unknown as Writable);
  } finally {
    // If the visitor failed, its error is the cause, and the parser's says only that it was stopped.
    await visiting;
  }
}
