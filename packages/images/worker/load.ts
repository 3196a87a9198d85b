import { closeSync, existsSync, openSync, writeFileSync } from "node:fs";
import { formatSize } from "#base/amounts";
import { messageOf, UserError } from "#base/errors";
import { someOf } from "#base/words";
import { isOutOfRoom } from "#host/disk-space";
import type { StoredImage } from "#protocol/messages/real-images";
import { fullNameOf, parseImageName, shortNameOf } from "../image-name.ts";
import { Archive, type ArchivedFile, type ArchivedImage } from "../oci/archive.ts";
import { decompress, type Chunks } from "../oci/decompress.ts";
import { digestFrom, digestOf, newDigester } from "../oci/documents.ts";
import { MAX_IMAGE_BYTES, readImage } from "../oci/read-image.ts";
import { readTar } from "../oci/read-tar.ts";
import type { LoadTask } from "./messages.ts";
import type { TaskContext } from "./task-context.ts";

const MAX_ARCHIVE_ENTRIES = 100_000;

async function copyOf(content: Chunks, copy: string): Promise<ArchivedFile> {
  const digester = newDigester();
  let size = 0;
  const fd = openSync(copy, "wx", 0o600);
  try {
    for await (const chunk of content) {
      digester.update(chunk);
      size += chunk.length;
      writeFileSync(fd, chunk);
    }
  } finally {
    closeSync(fd);
  }
  return { copy, size, digest: digestFrom(digester) };
}

/** Reads the input once, as it may be a pipe, and its index may come last. */
async function readArchive(input: Chunks, label: string, { store, progress }: TaskContext): Promise<Archive> {
  const archive = new Archive();
  let bytes = 0;
  let entries = 0;
  async function* counted(): Chunks {
    for await (const chunk of decompress(input)) {
      bytes += chunk.length;
      if (bytes > MAX_IMAGE_BYTES)
        throw new UserError(`it is over the limit of ${formatSize(MAX_IMAGE_BYTES)}`);
      progress(() => `Reading ${label}: ${formatSize(bytes)}`);
      yield chunk;
    }
  }
  await readTar(counted(), async ({ type, path, target, content }) => {
    if (++entries > MAX_ARCHIVE_ENTRIES) throw new UserError(`it has over ${MAX_ARCHIVE_ENTRIES} files`);
    if (type === "file") archive.addFile(path, await copyOf(content, store.scratchPath()));
    else if (type === "link" || type === "symlink") archive.addLink(path, target, type === "symlink");
  }).catch((error: unknown) => {
    if (error instanceof UserError || isOutOfRoom(error)) throw error;
    throw new UserError(`it is not a whole tar file (${messageOf(error).replace(/\..*/s, "")})`);
  });
  if (bytes === 0) throw new UserError("it is empty");
  return archive;
}

/** The images to load, each with the name that it gets. */
async function chosenImages(
  all: ArchivedImage[],
  { tag, forRule }: LoadTask,
): Promise<Required<ArchivedImage>[]> {
  const [first] = all;
  if (!first) throw new UserError("it holds no image");
  const newName = forRule?.name ?? tag;
  if (newName === undefined) {
    const named = all.flatMap(({ name, readTop }) => (name === undefined ? [] : [{ name, readTop }]));
    if (named.length === all.length) return named;
    throw new UserError("it does not name its image; give it a name with --tag, such as --tag shop/web:1");
  }
  const name = fullNameOf(parseImageName(newName));
  const same = all.find((image) => image.name === name);
  if (same) return [{ ...same, name }];
  const digests = await Promise.all(all.map(async ({ readTop }) => digestOf(await readTop())));
  if (new Set(digests).size === 1) return [{ ...first, name }];
  const names = all.map((image) => shortNameOf(image.name ?? "one with no name"));
  throw new UserError(`it holds several images, and none is ${shortNameOf(name)}: ${someOf(names)}`);
}

async function loadImages(input: Chunks, task: LoadTask, context: TaskContext): Promise<StoredImage[]> {
  const { store } = context;
  const archive = await readArchive(input, task.label, context);
  const images: StoredImage[] = [];
  for (const { name, readTop } of await chosenImages(archive.images(), task)) {
    const content = await readImage(await readTop(), archive.readDocument);
    images.push({ name, origin: "loaded", archive: task.forRule?.archive, ...content });
  }
  for (const image of images) {
    await store.hold(image);
    for (const { digest } of image.layers) {
      if (!existsSync(store.blobPath(digest)))
        store.publish(archive.blob(digest).copy, store.blobPath(digest));
    }
    await context.complete(image);
  }
  return images;
}

/** Loads the images of an archive into the store. */
export const load = (input: Chunks, task: LoadTask, context: TaskContext): Promise<StoredImage[]> =>
  loadImages(input, task, context).catch((error: unknown) => {
    throw error instanceof UserError ? new UserError(`cannot load ${task.label}: ${error.message}`) : error;
  });
