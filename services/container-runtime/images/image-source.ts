import type { FoundResolution, PulledImage } from "#images/resolve";
import type { ContainerSpec, ExecRequest } from "#proto/node";
import type { ContainerReading } from "#protocol/messages/container-reading";
import type { ProvidedImage } from "#protocol/messages/real-images";
import type { ClusterConfig } from "#protocol/settings/cluster-config";
import type { Capabilities } from "#protocol/settings/isolation";
import type { HostTools } from "./host-tools.ts";
import type { Environment, ExecEnvironment, ExecPlan, Program } from "./program.ts";

/** The name and variables that a container gets from its sandbox. */
export interface SandboxInfo {
  /** The pod, as `namespace/name`. */
  readonly pod: string;
  /** `PORT`, `HOSTNAME`, `HOME` and, where the pod's ports are mapped to loopback ports, `KUBEDRILL_PORTS`. */
  readonly env: Environment;
}

/** An image that a source has found. An image only says what to run; the sandbox runs it. */
export interface Image {
  /** The answer to PullImage. */
  pulled(): PulledImage;
  /** The ports that the container may listen on, whether or not its manifest declares them. */
  likelyPorts(spec: ContainerSpec): readonly number[];
  /** The container's main program. Throws UserError if the manifest asks for what the image cannot do. */
  programFor(spec: ContainerSpec, sandbox: SandboxInfo): Program;
  /** How to carry out the command of an exec probe or hook. */
  planExec(spec: ContainerSpec, request: Pick<ExecRequest, "command" | "purpose">): ExecPlan;
  /** The tools and variables that `kubectl exec` finds. `programEnv` is the environment of the main program. */
  execEnvironment(spec: ContainerSpec, programEnv: Environment): ExecEnvironment;
  /** Labels the container for reports, so that a stand-in never passes for the user's program. */
  describe(spec: ContainerSpec): Pick<ContainerReading, "program" | "profile">;
}

/** The node's settings and tools, which every image source is given. */
export interface ImageSourceDeps {
  readonly cluster: Pick<ClusterConfig, "hostPorts">;
  readonly capabilities: Capabilities;
  readonly allowsManifestCommands: boolean;
  readonly host: HostTools;
  /** The folder that holds the bundles of the stand-in and the built-in images. */
  readonly imagesDirectory: string;
  /** Says what another image is, such as that of a sibling container, without pulling it. */
  readonly inspect: (name: string) => PulledImage | undefined;
  /** Has the supervisor get a real image ready. */
  readonly provide: () => Promise<ProvidedImage>;
}

/** Makes the Image for one kind of resolution. `resolveImage` decides which kind a name is. */
export type ImageSource<T extends FoundResolution["type"]> = (
  resolution: Extract<FoundResolution, { type: T }>,
  deps: ImageSourceDeps,
) => Image | Promise<Image>;
