import { realpathSync } from "node:fs";
import { join, resolve } from "node:path";
import { messageOf, UserError } from "#base/errors";
import { USR_LOCAL } from "../../images/usr-local.ts";
import { isWithin, partsOf } from "../../files/paths.ts";
import { resolveInVolume, type VolumePath } from "../../volumes/resolve-in-volume.ts";
import type { LaunchRequest, VolumeMount } from "../sandbox.ts";
import { ACCOUNT_FILES, DEVICES, type BaseImage, type BaseImages } from "./base-image.ts";
import { LayerPlanner } from "./layers.ts";
import { RootBuilder } from "./root-builder.ts";

const KERNEL_FOLDERS = ["/proc", "/sys", "/dev", "/run"];

/** The files that the containers of a pod share: texts such as /etc/hosts by path, and the folder behind /dev/shm. */
export interface PodFiles {
  readonly texts: Readonly<Record<string, string>>;
  readonly sharedMemory: string;
}

function sourceOf({ name, volume, subPath }: VolumeMount): VolumePath {
  try {
    return resolveInVolume(volume.folder, [...(volume.parts ?? []), ...subPath], "folder");
  } catch (error) {
    const message = `failed to prepare subPath for volumeMount "${name}": ${messageOf(error)}`;
    throw new UserError(message);
  }
}

/**
 * The host paths that need a mount of their own, because neither the base image nor another of these paths covers
 * them.
 */
function missingFrom({ layers, view, omitted }: BaseImage, hostPaths: readonly string[]): string[] {
  const shown = layers.map(({ path }) => path).filter((path) => path !== "/");
  const shows = (folder: string, inner: string): boolean =>
    isWithin(inner, folder) &&
    !view.hidden.some((hidden) => hidden !== folder && isWithin(hidden, folder) && isWithin(inner, hidden));
  const isInBase = (path: string): boolean =>
    shown.some((folder) => shows(folder, path)) &&
    !(isWithin(path, USR_LOCAL) && omitted.some((other) => isWithin(path, other) || isWithin(other, path)));
  // The base image may have a symbolic link and lack its target.
  const wanted = hostPaths
    .map((given) => resolve(given))
    .flatMap((path) =>
      isInBase(path) && isWithin(realpathSync(path), USR_LOCAL) ? realpathSync(path) : path,
    );
  const missing: string[] = [];
  for (const path of wanted.sort()) {
    const real = realpathSync(path);
    if (real === "/" || KERNEL_FOLDERS.includes(real))
      throw new Error(`${path} cannot be shown to a container`);
    if (!isInBase(path) && !missing.some((folder) => shows(folder, path))) missing.push(path);
  }
  return missing;
}

/** Prepares a container's root in `folder`. Nothing is mounted yet. */
export async function layOutRoot(
  folder: string,
  bases: BaseImages,
  pod: PodFiles,
  { program, mounts, readOnlyRoot, terminationMessage, workingDir }: LaunchRequest,
): Promise<{ builder: RootBuilder; workingDir: string }> {
  const base = await bases.imageFor(program);
  const builder = new RootBuilder(folder, base.view.mounts);
  for (const layer of base.layers) builder.addLayer(layer, { readOnly: readOnlyRoot });
  for (const [path, text] of Object.entries({ ...ACCOUNT_FILES, ...pod.texts }))
    builder.writeFile(path, text);

  // Real images have this folder, and scripts copy programs into it.
  builder.ensure(join(USR_LOCAL, "bin"), "folder");
  builder.mount("proc", "/proc", "proc", ["ro", "nosuid", "nodev", "noexec"]);
  for (const file of base.privateProcFiles) builder.bindDevice("/dev/null", file);
  for (const device of DEVICES) builder.bindDevice(device, device);
  builder.bindWhole(pod.sharedMemory, "/dev/shm", { readOnly: false });
  if (terminationMessage)
    builder.bindWhole(terminationMessage.file, terminationMessage.path, { readOnly: false });

  const hostPaths = missingFrom(base, program.hostPaths);
  const toSearch = hostPaths
    .map((path) => realpathSync(path))
    .filter((path) => program.needsUsrLocal && isWithin(path, USR_LOCAL));
  const hidden = [...base.view.hidden, ...(await Promise.all(toSearch.map(bases.privateIn))).flat()];
  const planner = new LayerPlanner(join(folder, "masks"), { ...base.view, hidden });
  // Outer paths first, so that a volume on /tmp does not cover a program that is kept below /tmp.
  const steps = [...hostPaths.map((path) => ({ path })), ...mounts].sort(
    (a, b) => partsOf(a.path).length - partsOf(b.path).length,
  );
  for (const step of steps) {
    if (partsOf(step.path).length === 0) throw new Error("cannot mount a volume on /");
    if ("volume" in step) {
      builder.bind(sourceOf(step), step.path, {
        readOnly: step.readOnly || step.volume.isProjected || step.volume.readOnly === true,
      });
      continue;
    }
    for (const layer of await planner.layersFor(realpathSync(step.path), step.path)) {
      builder.addLayer(layer, { readOnly: true });
    }
  }
  return { builder, workingDir: builder.ensure(program.directory ?? workingDir, "folder") };
}
