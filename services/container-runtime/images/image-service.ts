import type { Clock } from "#base/clock";
import { UserError } from "#base/errors";
import { PullDelay } from "#images/pull-delay";
import {
  imageNotFound,
  pulledWithoutContent,
  requireImage,
  resolveImage,
  type FoundResolution,
  type PulledImage,
} from "#images/resolve";
import type { ContainerSpec, ImageRef } from "#proto/node";
import type { RuntimeLaunch } from "#protocol/messages/launch";
import type { ImageRequest, ImageSupplier, ProvidedImage } from "#protocol/messages/real-images";
import { allowsManifestCommands, capabilitiesOf } from "#protocol/settings/isolation";
import { refusal } from "#transport/rpc";
import { hostTools, type HostTools } from "./host-tools.ts";
import type { Image, ImageSource, ImageSourceDeps, SandboxInfo } from "./image-source.ts";
import type { Program } from "./program.ts";
import { builtInProgramSource } from "./sources/built-in-program.ts";
import { builtInShellSource } from "./sources/built-in-shell.ts";
import { mappedProgramSource } from "./sources/mapped-program.ts";
import { realImageSource } from "./sources/real-image.ts";
import { standInSource } from "./sources/stand-in.ts";

const IMAGE_SOURCES: { readonly [T in FoundResolution["type"]]: ImageSource<T> } = {
  oci: realImageSource,
  mapped: mappedProgramSource,
  shell: builtInShellSource,
  bundled: builtInProgramSource,
  "stand-in": standInSource,
};

type ImageLaunch = Pick<RuntimeLaunch, "cluster" | "directory" | "imagesDirectory" | "busybox">;

export interface ImageServiceDeps {
  readonly clock: Clock;
  readonly supervisor: ImageSupplier;
}

const asRefusal = (error: unknown): unknown => (error instanceof UserError ? refusal(error.message) : error);

/** Finds a node's images by name, like the image service of the CRI. */
export class ImageService {
  private readonly sourceDeps: Omit<ImageSourceDeps, "provide">;
  private readonly pullDelay: PullDelay;
  /** A name can come to mean another image at any time, so each container keeps the one that it was created with. */
  private readonly ofContainers = new WeakMap<ContainerSpec, Image>();

  constructor(
    private readonly launch: ImageLaunch,
    private readonly deps: ImageServiceDeps,
    host: HostTools = hostTools(launch),
  ) {
    const { cluster, imagesDirectory } = launch;
    this.pullDelay = new PullDelay(deps.clock, cluster.imagePullTimeMs);
    this.sourceDeps = {
      cluster,
      capabilities: capabilitiesOf(cluster),
      allowsManifestCommands: allowsManifestCommands(cluster),
      host,
      imagesDirectory,
      inspect(name) {
        const resolution = resolveImage(name, cluster);
        return resolution.type === "missing" ? undefined : pulledWithoutContent(resolution);
      },
    };
  }

  /** Answers PullImage. Throws NOT_FOUND, or FAILED_PRECONDITION if a pull fails for another reason. */
  async pull({ name, preloaded, always, passwords }: ImageRef): Promise<PulledImage> {
    if (preloaded) return (await this.find({ name, policy: "Never" })).pulled();
    const policy = always ? "Always" : "IfNotPresent";
    const plain = passwords.map(({ username = "", password = "" }) => ({ username, password }));
    const pulled = (await this.find({ name, policy, passwords: plain })).pulled();
    await this.pullDelay.wait(pulled.id);
    return pulled;
  }

  /** Decides which image a new container has, without pulling. The methods below need this to have been done. */
  async assign(spec: ContainerSpec): Promise<void> {
    this.ofContainers.set(spec, await this.find({ name: spec.image, policy: "Never" }));
  }

  of(spec: ContainerSpec): Image {
    const image = this.ofContainers.get(spec);
    if (!image) throw new Error(`container ${spec.name} has not been assigned an image`);
    return image;
  }

  isMapped(name: string): boolean {
    return name !== "" && resolveImage(name, this.launch.cluster).type === "mapped";
  }

  /** The ports that a container may listen on without declaring them. Its sandbox needs these before `programFor`. */
  extraPorts(spec: ContainerSpec): readonly number[] {
    const ports = new Set(this.of(spec).likelyPorts(spec));
    return [...ports].filter((port) => spec.ports.every(({ number }) => number !== port));
  }

  /** A container's main program. Throws FAILED_PRECONDITION for a bad setting, or a command that the image lacks. */
  programFor(spec: ContainerSpec, sandbox: SandboxInfo): Program {
    try {
      return this.of(spec).programFor(spec, sandbox);
    } catch (error) {
      throw asRefusal(error);
    }
  }

  private async find(request: ImageRequest): Promise<Image> {
    const resolution = requireImage(request.name, this.launch.cluster);
    const provide = async (): Promise<ProvidedImage> => {
      const provided = await this.deps.supervisor.provideImage(request).catch((error: unknown) => {
        throw asRefusal(error);
      });
      if (!provided) throw imageNotFound(resolution.name);
      return provided;
    };
    const source = IMAGE_SOURCES[resolution.type] as ImageSource<FoundResolution["type"]>;
    return await source(resolution, { ...this.sourceDeps, provide });
  }
}
