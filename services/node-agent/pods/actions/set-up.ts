import { createHash } from "node:crypto";
import { messageOf } from "#base/errors";
import { normal, warning, type EventNote } from "#component/event-recorder";
import { toUnits } from "#kube/quantity";
import type { Volume } from "#kube/types";
import { ConfigError } from "../../config/config-lookup.ts";
import { memoryVolumeBytesOf } from "../../config/container-resources.ts";
import { sandboxSpecOf } from "../../config/sandbox-spec.ts";
import { ownershipOf } from "../../config/security-context.ts";
import { NotAttachedError, storedSourceOf, type StoredSource } from "../../config/stored-volumes.ts";
import { filesOf, holdsFiles, mountedVolumes, type VolumeFile } from "../../config/volumes.ts";
import { nextBackOff, SET_UP_BACK_OFF } from "../../state/back-off.ts";
import { recordPodEvent, downwardApiSourceOf, withFreshConfig, type PodContext } from "../pod-context.ts";

interface VolumeContent {
  readonly volume: Volume;
  /** An emptyDir has neither `files` nor `stored`. */
  readonly files?: VolumeFile[];
  readonly stored?: StoredSource;
}

const failedMount = ({ name }: Volume, error: unknown): EventNote =>
  warning("FailedMount", `MountVolume.SetUp failed for volume "${name}" : ${messageOf(error)}`);

function digestOf(files: readonly VolumeFile[] = []): string {
  const hash = createHash("sha256");
  for (const { path, mode, content } of files)
    hash.update(`${path}\0${mode}\0${content.length}\0`).update(content);
  return hash.digest("base64");
}

/** Starts a pod's sandbox and keeps its volumes' files current. */
export class PodSetUp {
  /** The digest of the files that the runtime was last given, by volume name. */
  private readonly written = new Map<string, string>();

  constructor(private readonly context: PodContext) {}

  /**
   * Sets the pod up, and tells whether its containers can start. A volume that is already mounted keeps its files if
   * its source is deleted.
   */
  async run(): Promise<boolean> {
    const { node, state, runtimeCache } = this.context;
    const mounted = state.volumes !== "unmounted" && runtimeCache.sandbox?.running === true;
    // This is set first, so that a change during the set-up is noted for the next one.
    state.volumes = "current";
    state.volumeSync = undefined;
    state.syncedAtMs = node.clock.now().epochMs;
    const problems: EventNote[] = [];
    const { contents, isComplete } = await this.readVolumes(problems, mounted);
    if (isComplete && !runtimeCache.sandbox?.running) await this.startSandbox(problems);
    if (!mounted && node.isolation) await this.isolate(problems);
    if (runtimeCache.sandbox?.running)
      await Promise.all(contents.map((content) => this.write(content, problems)));

    for (const problem of problems) recordPodEvent(this.context, problem);
    const now = node.clock.now();
    const failed = problems.length > 0 || !isComplete;
    state.setUpBackOff = failed
      ? nextBackOff(state.setUpBackOff, SET_UP_BACK_OFF, now.epochMs, now)
      : undefined;
    if (failed) state.volumes = mounted ? "stale" : "unmounted";
    return mounted || !failed;
  }

  private async readVolumes(
    problems: EventNote[],
    mounted: boolean,
  ): Promise<{ contents: VolumeContent[]; isComplete: boolean }> {
    const { node, state, tokens } = this.context;
    const config = { ...this.context.config, token: tokens?.get };
    const contents: VolumeContent[] = [];
    // Once the volumes are mounted, only those whose files the agent writes can change.
    const wanted = mountedVolumes(state.pod).filter((volume) => !mounted || holdsFiles(volume));
    for (const volume of wanted) {
      try {
        const read = (): Omit<VolumeContent, "volume"> => {
          const stored = storedSourceOf(state.pod, volume, config);
          return stored ? { stored } : { files: filesOf(volume, downwardApiSourceOf(this.context), config) };
        };
        const content = await withFreshConfig(node, read);
        // Tokens come last: in a new namespace, the wait for the CA is also one for the default account.
        const hasNewTokens = tokens && volume.projected && (await tokens.fetchFor(volume));
        contents.push({ volume, ...(hasNewTokens ? read() : content) });
      } catch (error) {
        if (error instanceof NotAttachedError) continue;
        problems.push(failedMount(volume, error));
        if (!(error instanceof ConfigError))
          node.log.error({ err: error }, "could not read a volume's source");
      }
    }
    return { contents, isComplete: contents.length === wanted.length };
  }

  private async startSandbox(problems: EventNote[]): Promise<void> {
    const { node, state, runtimeCache } = this.context;
    if ([...runtimeCache.instances.values()].some((instances) => instances.length > 0)) {
      recordPodEvent(
        this.context,
        normal("SandboxChanged", "Pod sandbox changed, it will be killed and re-created."),
      );
    }
    this.written.clear();
    try {
      runtimeCache.apply({
        sandbox: await node.runtime.runSandbox(sandboxSpecOf(state.pod)),
        containers: [],
      });
    } catch (error) {
      problems.push(warning("FailedCreatePodSandBox", `Failed to create pod sandbox: ${messageOf(error)}`));
    }
  }

  /** No container starts until the NetworkPolicies that select its pod are in force. */
  private async isolate(problems: EventNote[]): Promise<void> {
    const {
      node,
      state,
      runtimeCache: { sandbox },
    } = this.context;
    if (!sandbox?.running || !sandbox.ip) return;
    await node.isolation?.cover(state.pod, sandbox.ip).catch((error: unknown) => {
      problems.push(
        warning("FailedCreatePodSandBox", `Failed to apply NetworkPolicies: ${messageOf(error)}`),
      );
    });
  }

  private async write({ volume, files, stored }: VolumeContent, problems: EventNote[]): Promise<void> {
    const { node, state } = this.context;
    const digest = digestOf(files);
    if (this.written.get(volume.name) === digest) return;
    try {
      const memoryBytes = memoryVolumeBytesOf(
        state.pod,
        volume,
        toUnits(node.node().status.allocatable?.memory),
      );
      const source = stored ?? (files ? { files: { files } } : { emptyDir: { memoryBytes } });
      const ownership = ownershipOf(state.pod.spec, volume, stored?.isHostPath === true);
      await node.runtime.putVolume({
        podUid: state.pod.metadata.uid,
        name: volume.name,
        ...source,
        ownership,
      });
      this.written.set(volume.name, digest);
    } catch (error) {
      problems.push(failedMount(volume, error));
    }
  }
}
