import type * as pb from "#proto/node";

/** The requests and limits that a runtime holds a container to. Zero means that there is none. */
export type EnforcedResources = Omit<Required<pb.ResourcesInit>, "$unknowns" | "podMemoryLimitBytes"> &
  Pick<pb.ResourcesInit, "podMemoryLimitBytes">;

/**
 * An agent's client for its node's container runtime. The calls are those of the `Runtime` service in
 * proto/node.proto, which states their contracts. Failures are RpcErrors.
 */
export interface RuntimeClient {
  /**
   * Yields the whole state and then each change. Waits for a runtime that is down, and ends or fails when it goes
   * down.
   */
  watch(): AsyncIterable<pb.RuntimeChange>;
  pullImage(image: pb.ImageRefInit, signal: AbortSignal): Promise<pb.Image>;
  runSandbox(spec: pb.SandboxSpecInit): Promise<pb.SandboxStatus>;
  stopSandbox(podUid: string): Promise<unknown>;
  removeSandbox(podUid: string): Promise<unknown>;
  putVolume(volume: pb.VolumeInit): Promise<unknown>;
  startContainer(spec: pb.ContainerSpecInit): Promise<pb.ContainerStatus>;
  stopContainer(id: string, graceMs: number, signal?: AbortSignal): Promise<pb.ContainerStatus>;
  removeContainer(id: string): Promise<unknown>;
  exec(request: pb.ExecRequestInit, signal: AbortSignal): Promise<pb.ExecResult>;
  logs(request: pb.ContainerLogsRequestInit, signal: AbortSignal): AsyncIterable<pb.LogChunk>;
  updateResources(id: string, resources: pb.ResourcesInit): Promise<unknown>;
  usage(request?: pb.UsageRequestInit): Promise<pb.NodeUsage>;
}
