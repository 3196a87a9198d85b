// Mounts host folders in a container as the lower layers of overlays. An overlay keeps writes from reaching the host
// and, unlike a bind mount, does not let the container connect to the host's sockets.
import { linkSync, lstatSync, mkdirSync, readdirSync, readlinkSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { messageOf } from "#base/errors";
import { isWithin } from "../../files/paths.ts";
import { runTool } from "../../processes/tools.ts";
import { SandboxError } from "../sandbox-error.ts";
import { hasMountsBelow, type HostMount } from "./mount-table.ts";

export type Layer =
  /** An overlay mount, with `lowers` listed from the top down. With `keepsOwners`, their owners are the container's ids. */
  | {
      readonly type: "overlay";
      readonly path: string;
      readonly lowers: readonly string[];
      readonly keepsOwners?: boolean;
    }
  | { readonly type: "file"; readonly path: string; readonly source: string }
  | { readonly type: "link"; readonly path: string; readonly target: string };

export interface HostView {
  readonly mounts: readonly HostMount[];
  /** Paths that no container may see. */
  readonly hidden: readonly string[];
}

/** Plans the layers for host paths. `folder` receives the mask layers, whose whiteouts cover the hidden paths. */
export class LayerPlanner {
  private masks = 0;

  constructor(
    private readonly folder: string,
    private readonly view: HostView,
  ) {}

  /** The layers that make `source` appear at `path`. The folders above `source` must not be symbolic links. */
  async layersFor(source: string, path = source): Promise<Layer[]> {
    const stats = lstatSync(source);
    if (stats.isSymbolicLink()) return [{ type: "link", path, target: readlinkSync(source) }];
    if (stats.isFile()) return [{ type: "file", path, source }];
    if (!stats.isDirectory()) return [];
    if (!hasMountsBelow(source, this.view.mounts)) {
      return [{ type: "overlay", path, lowers: [...(await this.maskFor(source)), source] }];
    }
    // The kernel refuses a folder with mounts below it as a layer, since that would uncover what the mounts hide.
    const layers: Layer[] = [];
    for (const name of readdirSync(source)) {
      if (this.view.hidden.includes(join(source, name))) continue;
      layers.push(...(await this.layersFor(join(source, name), join(path, name))));
    }
    return layers;
  }

  private async maskFor(source: string): Promise<string[]> {
    const inside = this.view.hidden.filter((path) => path !== source && isWithin(path, source));
    const outermost = inside.filter(
      (path) => !inside.some((other) => other !== path && isWithin(path, other)),
    );
    if (outermost.length === 0) return [];
    const mask = join(this.folder, String(++this.masks));
    const whiteouts = [...new Set(outermost)].map((path) => join(mask, relative(source, path)));
    for (const whiteout of whiteouts) mkdirSync(dirname(whiteout), { recursive: true });
    const [first = "", ...others] = whiteouts;
    // To an overlay, this device means "no such file".
    await runTool(["mknod", first, "c", "0", "0"]).catch((error: unknown) => {
      throw new SandboxError(messageOf(error));
    });
    for (const other of others) linkSync(first, other);
    return [mask];
  }
}
