import { existsSync } from "node:fs";
import pLimit from "p-limit";
import { formatSize } from "#base/amounts";
import { groupBy, sum } from "#base/collections";
import { messageOf, UserError } from "#base/errors";
import { plural } from "#base/words";
import type { StoredImage } from "#protocol/messages/real-images";
import type { Credential } from "../credentials.ts";
import { digestIn, fullNameOf, parseImageName, registryAndPathOf, shortNameOf } from "../image-name.ts";
import { readImage } from "../oci/read-image.ts";
import { dockerCredentialFor } from "../registry/docker-config.ts";
import { endpointsOf, type Endpoint } from "../registry/endpoints.ts";
import { RegistryError, type FailureKind } from "../registry/http.ts";
import { Repository } from "../registry/repository.ts";
import { findStoredImage } from "../stored-image.ts";
import type { PullTask } from "./messages.ts";
import { ImageNotFoundError } from "./run-worker.ts";
import type { TaskContext } from "./task-context.ts";

/** As in containerd. */
const MAX_CONCURRENT_DOWNLOADS = 3;

const isKind = (error: unknown, ...kinds: FailureKind[]): boolean =>
  error instanceof RegistryError && kinds.includes(error.kind);

/** The user's credential for a server, asked for at most once. A broken helper must not stop a public pull. */
function ownCredential({ base }: Endpoint, { remark }: TaskContext): () => Promise<Credential | undefined> {
  const { host } = new URL(base);
  let asked: Promise<Credential | undefined> | undefined;
  return () =>
    (asked ??= dockerCredentialFor(host).catch((error: unknown) => {
      remark(`Pulling from ${host} without Docker's credentials: ${messageOf(error)}`);
      return undefined;
    }));
}

/** Reads what a name stands for now. */
async function resolve(name: string, repository: Repository, { store }: TaskContext): Promise<StoredImage> {
  const parsed = parseImageName(name);
  const reference = digestIn(parsed) ?? parsed.version.slice(1);
  const stored = findStoredImage({ folder: store.folder }, parsed);
  const digest = stored && (await repository.currentDigest(reference));
  if (digest && [stored.digest, stored.manifestDigest].includes(digest))
    return { ...stored, name: fullNameOf(parsed), origin: "pulled", digest };
  const content = await readImage(await repository.manifest(reference), repository.readDocument);
  return { name: fullNameOf(parsed), origin: "pulled", ...content };
}

async function downloadLayers(
  image: StoredImage,
  repository: Repository,
  context: TaskContext,
): Promise<void> {
  const { store, remark, progress } = context;
  const layers = [...groupBy(image.layers, ({ digest }) => digest).values()].map(([layer]) => layer);
  const missing = layers.filter(({ digest }) => !existsSync(store.blobPath(digest)));
  if (missing.length === 0) return;
  const name = shortNameOf(image.name);
  const total = formatSize(sum(missing, ({ size }) => size));
  remark(`Pulling ${name}: ${plural(missing.length, "layer")}, ${total}.`);
  const received = new Map<string, number>();
  await pLimit(MAX_CONCURRENT_DOWNLOADS).map(missing, async (layer) => {
    const scratch = store.scratchPath();
    await repository.download(layer, scratch, (bytes) => {
      received.set(layer.digest, bytes);
      progress(() => `Pulling ${name}: ${formatSize(sum(received.values()))} of ${total}`);
    });
    store.publish(scratch, store.blobPath(layer.digest));
  });
}

/** Pulls from one server, with each credential in turn until one is accepted. */
async function pullFrom(endpoint: Endpoint, task: PullTask, context: TaskContext): Promise<StoredImage> {
  const [, path] = registryAndPathOf(parseImageName(task.name));
  const fromPod = (task.passwords ?? []).map((password) => () => Promise.resolve(password));
  let firstRefusal: unknown;
  for (const credential of [...fromPod, ownCredential(endpoint, context)]) {
    const repository = new Repository(endpoint, path, credential, context);
    let image: StoredImage;
    try {
      image = await resolve(task.name, repository, context);
    } catch (error) {
      // Some registries hide a repository from those who may not read it.
      if (!isKind(error, "denied", "not-found")) throw error;
      firstRefusal ??= error;
      continue;
    }
    await context.store.hold(image);
    await downloadLayers(image, repository, context).catch((error: unknown) => {
      throw error instanceof UserError ? new UserError(`failed to copy: ${error.message}`) : error;
    });
    return image;
  }
  throw firstRefusal;
}

/** Words a failure as containerd does, since it becomes the message of a pod's ErrImagePull. */
function pullError(name: string, failures: readonly UserError[]): UserError {
  const parsed = parseImageName(name);
  const causes = failures.filter((failure) => !isKind(failure, "not-found"));
  const full = fullNameOf(parsed);
  if (causes.length === 0)
    return new ImageNotFoundError(`cannot pull ${full}: the registry has no such image`);
  const texts = causes.map((cause) =>
    cause instanceof RegistryError
      ? `failed to resolve reference "${full}": ${cause.message}`
      : cause.message,
  );
  return new UserError(`failed to pull and unpack image "${full}": ${texts.join("; ")}`);
}

/** Pulls an image into the store, from the first of its registry's servers that can give it. */
export async function pull(task: PullTask, context: TaskContext): Promise<StoredImage> {
  const [registry] = registryAndPathOf(parseImageName(task.name));
  const failures: UserError[] = [];
  for (const endpoint of endpointsOf(registry, task.mirrors)) {
    if (endpoint.isPlainFallback) {
      if (!isKind(failures.at(-1), "not-tls")) break;
      failures.pop();
    }
    try {
      const image = await pullFrom(endpoint, task, context);
      await context.complete(image);
      return image;
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      failures.push(error);
    }
  }
  throw pullError(task.name, failures);
}
