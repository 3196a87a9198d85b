// The images that the store has, and how to find one by name. Any process may read these files; store/ writes them.
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { errnoOf } from "#base/errors";
import type { StoredImage } from "#protocol/messages/real-images";
import type { ImageStoreLocation } from "#protocol/settings/image-store";
import { digestIn, fullNameOf, parseImageName, type ImageName } from "./image-name.ts";

/** The name of the image by its digest, as in a container's `imageID`. */
export const repoDigestOf = ({ name, digest }: StoredImage): string =>
  `${parseImageName(name).repository}@${digest}`;

export const NAMES_FOLDER = "names";
export const PROCESSES_FOLDER = "processes";

export const nameFileOf = (fullName: string, archivePath = ""): string =>
  `${createHash("sha256").update(`${fullName} ${archivePath}`).digest("hex")}.json`;

/** Reads an image's file. One that is gone, or that a power failure cut short, counts as absent. */
function readImageFile(file: string): StoredImage | undefined {
  try {
    return JSON.parse(readFileSync(file, "utf8")) as StoredImage;
  } catch (error) {
    if (error instanceof SyntaxError || errnoOf(error) === "ENOENT") return undefined;
    throw error;
  }
}

/** The names in a folder that may not exist, or may be removed at any time. */
export function entriesOf(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (error) {
    if (errnoOf(error) === "ENOENT") return [];
    throw error;
  }
}

export const imagesInFolder = (folder: string): StoredImage[] =>
  entriesOf(folder).flatMap((file) => readImageFile(join(folder, file)) ?? []);

/** Whether the name is the image's own, or is its repository with one of its digests. */
export const answersTo = (image: StoredImage, name: ImageName): boolean =>
  image.name === fullNameOf(name) ||
  (parseImageName(image.name).repository === name.repository &&
    [image.digest, image.manifestDigest].includes(digestIn(name) ?? ""));

function findInFolder(folder: string, name: ImageName, archivePath?: string): StoredImage | undefined {
  const file = join(folder, nameFileOf(fullNameOf(name), archivePath));
  if (existsSync(file)) return readImageFile(file);
  // A store that cannot be reached, as in a home folder that is not the user's, must not fail names with digests.
  if (archivePath !== undefined || digestIn(name) === undefined || !existsSync(folder)) return undefined;
  return imagesInFolder(folder).find((image) => !image.archive && answersTo(image, name));
}

/** Finds an image in the store. One that has been removed is still found for a cluster that has used it. */
export function findStoredImage(
  { folder, holder }: ImageStoreLocation,
  name: ImageName,
  archivePath?: string,
): StoredImage | undefined {
  const stored = findInFolder(join(folder, NAMES_FOLDER), name, archivePath);
  if (stored || holder === undefined) return stored;
  return findInFolder(join(folder, PROCESSES_FOLDER, holder, NAMES_FOLDER), name, archivePath);
}
