// Checks for free disk space, and the error for a disk that has none.
import { existsSync, statfsSync } from "node:fs";
import { dirname } from "node:path";
import { errnoOf, UserError } from "#base/errors";

/** Tells whether an error means that the disk is full, or that the user's quota on it is used up. */
export const isOutOfRoom = (error: unknown): boolean => ["ENOSPC", "EDQUOT"].includes(errnoOf(error) ?? "");

/** Tells whether the disk that holds `path`, or would hold it, can take that many bytes and a new file. */
export function hasRoom(path: string, bytes: number): boolean {
  if (!existsSync(path) && dirname(path) !== path) return hasRoom(dirname(path), bytes);
  const { blocks, bavail, bsize, files, ffree } = statfsSync(path);
  // Some file systems count no blocks or no files, and report 0 of 0.
  return (blocks === 0 || bavail * bsize >= bytes) && (files === 0 || ffree > 0);
}

export const diskIsFull = (path: string, remedy = "free some space there"): UserError =>
  new UserError(`the disk that holds ${path} is full; ${remedy}`);
