import { closeSync, openSync, statSync } from "node:fs";
import { isatty } from "node:tty";
import type { Clock } from "#base/clock";
import { UserError } from "#base/errors";
import { shellWord } from "#base/shell-word";
import { findHostIds } from "#host/host-ids";
import { suggestion } from "#input/validate";
import { referenceProblem } from "#kube/image-reference";
import type { StoredImage } from "#protocol/messages/real-images";
import { mirrorProblem } from "#protocol/settings/image-store";
import { fullNameOf, parseImageName, shortNameOf } from "../image-name.ts";
import { ImageStore } from "../store/image-store.ts";
import { answersTo } from "../stored-image.ts";
import { runImageWorker, type WorkerOptions } from "./run-worker.ts";

const STDIN = 0;

function checkedName(name: string): string {
  const problem = referenceProblem(name);
  if (problem) throw new UserError(`${JSON.stringify(name)} is not an image's name: ${problem}`);
  return fullNameOf(parseImageName(name));
}

function openArchive(file: string): number {
  if (file === "-") {
    if (!isatty(STDIN)) return STDIN;
    throw new UserError("name an archive, or pipe one in: docker save shop/web:1 | kubedrill image load");
  }
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats) {
    const advice = referenceProblem(file)
      ? ""
      : `; for an image of Docker's, run: docker save ${file} | kubedrill image load`;
    throw new UserError(`there is no file ${file}${advice}`);
  }
  if (stats.isDirectory())
    throw new UserError(
      `${file} is a folder; for an OCI layout, run: tar -C ${shellWord(file)} -c . | kubedrill image load`,
    );
  return openSync(file, "r");
}

/** What `kubedrill image` does to the store. */
export class ImageCommands {
  private readonly store: ImageStore;

  constructor(
    private readonly options: Omit<WorkerOptions, "ids">,
    clock: Clock,
  ) {
    this.store = new ImageStore(options.storeFolder, clock);
  }

  list(): StoredImage[] {
    return this.store.list().sort((a, b) => shortNameOf(a.name).localeCompare(shortNameOf(b.name), "en"));
  }

  /** `file` is "-" for stdin. */
  async load(file: string, tag?: string): Promise<readonly StoredImage[]> {
    if (tag?.includes("@")) throw new UserError("--tag takes a name with a tag, and not a digest");
    const task = {
      type: "load",
      label: file === "-" ? "the input" : file,
      tag: tag === undefined ? undefined : checkedName(tag),
    } as const;
    const options = this.workerOptions();
    const input = openArchive(file);
    try {
      return await runImageWorker(task, options, input);
    } finally {
      if (input !== STDIN) closeSync(input);
    }
  }

  /** Tries every image, and then throws if any failed. */
  async pull(
    names: readonly string[],
    mirrors: readonly string[] | undefined,
    onPulled: (image: StoredImage) => void,
  ): Promise<void> {
    const problem = mirrors?.map(mirrorProblem).find(Boolean);
    if (problem) throw new UserError(`--mirror ${problem}`);
    const fullNames = new Set(names.map(checkedName));
    const options = this.workerOptions();
    const failures: string[] = [];
    for (const name of fullNames) {
      try {
        const task = { type: "pull", name, mirrors: mirrors && { "*": mirrors } } as const;
        for (const image of await runImageWorker(task, options)) onPulled(image);
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
        failures.push(error.message);
      }
    }
    if (failures.length > 0) throw new UserError(failures.join("\n"));
  }

  /** Removes nothing unless every name is in the store. `isHeld` says that a running cluster still has the image. */
  remove(names: readonly string[] | "all"): { image: StoredImage; isHeld: boolean }[] {
    const all = this.list();
    const named = (name: string): StoredImage[] => {
      const found = all.filter((image) => answersTo(image, parseImageName(name)));
      if (found.length > 0) return found;
      const known = all.map((image) => shortNameOf(image.name));
      throw new UserError(
        `the store has no image ${name}${suggestion(name, known, "; see `kubedrill image list`")}`,
      );
    };
    const images = names === "all" ? all : [...new Set(names.flatMap(named))];
    for (const image of images) this.store.removeName(image);
    try {
      this.store.collectGarbage();
    } finally {
      this.store.release();
    }
    return images.map((image) => ({ image, isHeld: this.store.isHeld(image) }));
  }

  private workerOptions(): WorkerOptions {
    if (process.platform !== "linux") throw new UserError("real images run only on Linux, with namespaces");
    return { ...this.options, ids: findHostIds() };
  }
}
