import { UserError } from "#base/errors";
import { imageNotFound, imageQueryOf, type PulledImage } from "#images/resolve";
import type { ContainerSpec } from "#proto/node";
import type { RuntimeLaunch } from "#protocol/messages/launch";
import { allowsManifestCommands, capabilitiesOf } from "#protocol/settings/isolation";
import { refusal } from "#transport/rpc";
import { hostTools, type HostTools } from "./host-tools.ts";
import type { Image, ImageSource, ImageSourceDeps, SandboxInfo } from "./image-source.ts";
import type { Program } from "./program.ts";
import { builtInProgramSource } from "./sources/built-in-program.ts";
import { builtInShellSource } from "./sources/built-in-shell.ts";
import { mappedProgramSource } from "./sources/mapped-program.ts";
import { configuredStandInSource, fallbackStandInSource } from "./sources/stand-in.ts";

/** The first source that has an image provides it. The cluster file's rules come first, and the fallback last. */
const IMAGE_SOURCES: readonly ImageSource[] = [
  mappedProgramSource,
  configuredStandInSource,
  builtInShellSource,
  builtInProgramSource,
  fallbackStandInSource,
];

type ImageLaunch = Pick<RuntimeLaunch, "cluster" | "directory" | "imagesDirectory" | "busybox">;

/** Finds a node's images by name, like the image service of the CRI. */
export class ImageService {
  private readonly sourceDeps: ImageSourceDeps;

  constructor(
    private readonly launch: ImageLaunch,
    host: HostTools = hostTools(launch),
  ) {
    const { cluster, imagesDirectory } = launch;
    this.sourceDeps = {
      cluster,
      capabilities: capabilitiesOf(cluster),
      allowsManifestCommands: allowsManifestCommands(cluster),
      host,
      imagesDirectory,
      findImage: (name) => this.find(name),
    };
  }

  /** Gives the image with this name, or throws NOT_FOUND. */
  get(name: string): Image {
    const image = this.find(name);
    if (!image) throw imageNotFound(name);
    return image;
  }

  /** Answers PullImage, or throws NOT_FOUND. */
  pull(name: string): PulledImage {
    return this.get(name).pulled();
  }

  /** The ports that a container may listen on without declaring them. Its sandbox needs these before `programFor`. */
  extraPorts(spec: ContainerSpec): readonly number[] {
    const ports = new Set(this.get(spec.image).likelyPorts(spec));
    return [...ports].filter((port) => spec.ports.every(({ number }) => number !== port));
  }

  /** A container's main program. Throws FAILED_PRECONDITION for a bad setting, or a command that the image lacks. */
  programFor(spec: ContainerSpec, sandbox: SandboxInfo): Program {
    try {
      return this.get(spec.image).programFor(spec, sandbox);
    } catch (error) {
      throw error instanceof UserError ? refusal(error.message) : error;
    }
  }

  private find(name: string): Image | undefined {
    const query = imageQueryOf(name, this.launch.cluster);
    if (!query) return undefined;
    for (const source of IMAGE_SOURCES) {
      const image = source(query, this.sourceDeps);
      if (image) return image;
    }
    return undefined;
  }
}
