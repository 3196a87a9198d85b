import type { ImageQuery, PulledImage } from "#images/resolve";
import type { ContainerSpec, ExecRequest } from "#proto/node";
import type { ContainerReading } from "#protocol/messages/container-reading";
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
  readonly cluster: Pick<ClusterConfig, "unknownImages" | "hostPorts">;
  readonly capabilities: Capabilities;
  readonly allowsManifestCommands: boolean;
  readonly host: HostTools;
  /** The folder that holds the bundles of the stand-in and the built-in images. */
  readonly imagesDirectory: string;
  /** Looks up another image, such as that of a sibling container, in all the sources. */
  readonly findImage: (name: string) => Image | undefined;
}

/** Provides one kind of image. A source gives undefined for an image that it does not have, and the next is asked. */
export type ImageSource = (query: ImageQuery, deps: ImageSourceDeps) => Image | undefined;
