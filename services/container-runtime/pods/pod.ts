import { join } from "node:path";
import type { ContainerSpec, SandboxSpec, SandboxStatusInit, Volume } from "#proto/node";
import { refusal, RpcError } from "#transport/rpc";
import type { OwnedFolders } from "../disk/disk-meter.ts";
import { checkedParts } from "../files/checked-paths.ts";
import { Container } from "./container.ts";
import type { RuntimeContext } from "./runtime-context.ts";
import { removeFolder } from "../files/remove-folder.ts";
import type { RunningProgram, Sandbox, VolumeMount } from "../sandbox/sandbox.ts";
import { Volumes } from "../volumes/volumes.ts";

export const hostCommandRefusal = (): RpcError =>
  refusal(
    "this cluster has no namespaces, so the manifest's command would run on your machine with your " +
      "permissions; to allow that, start the cluster with --allow-host-commands",
  );

/** A pod's sandbox, volumes and containers. The caller must make only one change to it at a time. */
export class RuntimePod {
  readonly containers = new Set<Container>();
  readonly volumes: Volumes;
  private active?: { readonly sandbox: Sandbox; readonly releaseIp: () => void };
  private ip = "";

  constructor(
    private readonly node: RuntimeContext,
    readonly spec: SandboxSpec,
    readonly folder: string,
  ) {
    this.volumes = new Volumes(join(folder, "volumes"), node.isolator);
  }

  get uid(): string {
    return this.spec.podUid;
  }

  get isRunning(): boolean {
    return this.active !== undefined;
  }

  get sandbox(): Sandbox | undefined {
    return this.active?.sandbox;
  }

  get status(): SandboxStatusInit {
    const { podUid, namespace, name } = this.spec;
    const loopbackPorts = Object.fromEntries(this.active?.sandbox.loopbackPorts ?? []);
    return { podUid, namespace, name, ip: this.ip, running: this.isRunning, loopbackPorts };
  }

  /** Creates the pod's sandbox. `releaseIp` is called when the sandbox has stopped, or could not be created. */
  async run(ip: string, releaseIp: () => void): Promise<void> {
    try {
      const sandbox = this.node.isolator.createSandbox(this.spec, ip);
      this.node.pipes.preallocate();
      this.active = { sandbox: await sandbox, releaseIp };
    } catch (error) {
      releaseIp();
      throw error;
    }
    this.ip = ip;
    this.node.broadcast({ sandboxes: [this.status] });
  }

  async stop(): Promise<void> {
    const { active } = this;
    if (!active) return;
    await Promise.all([...this.containers].map((container) => container.stop(0)));
    this.node.enforcer.removePod(this.uid);
    await active.sandbox.close();
    await Promise.all(this.volumes.emptyDirs().map(([, folder]) => removeFolder(folder)));
    active.releaseIp();
    this.active = undefined;
    this.node.broadcast({ sandboxes: [this.status] });
  }

  async putVolume(volume: Volume): Promise<void> {
    const bytes = volume.emptyDir?.memoryBytes;
    const folder = bytes ? await this.active?.sandbox.memoryVolume?.(volume.name, bytes) : undefined;
    if (folder === undefined) this.volumes.put(volume);
    else this.volumes.putInMemory(volume.name, folder);
    await this.volumes.setOwnership(volume.name, {
      ...volume.ownership,
      isForMappedProgram: this.node.images.isMapped(volume.ownership?.writerImage ?? ""),
    });
  }

  async startContainer(spec: ContainerSpec): Promise<Container> {
    const same = [...this.containers].find(
      ({ spec: { name, attempt } }) => name === spec.name && attempt === spec.attempt,
    );
    if (same) return same;
    const sandbox = this.active?.sandbox;
    if (!sandbox) throw refusal("the pod's sandbox has been stopped");

    const { images, allowsManifestCommands, broadcast } = this.node;
    const id = this.node.random.hex(64);
    const folder = join(this.folder, "containers", id.slice(0, 12));
    const mounts = this.mountsOf(spec);
    const portsBefore = sandbox.loopbackPorts.size;
    const env = await sandbox.prepareContainer(
      [...spec.ports.map(({ number }) => number), ...images.extraPorts(spec)],
      folder,
    );
    if (sandbox.loopbackPorts.size > portsBefore) broadcast({ sandboxes: [this.status] });

    const { namespace, name, hostname } = this.spec;
    const program = images.programFor(spec, {
      pod: `${namespace}/${name}`,
      env: { HOSTNAME: hostname, ...env },
    });
    if (program.fromManifest && !allowsManifestCommands) throw hostCommandRefusal();

    const target = this.targetOf(spec);
    const { id: imageId, user } = images.of(spec).pulled();
    const container = new Container(this.node, id, spec, imageId, folder);
    try {
      await container.start(sandbox, { program, imageUser: program.image?.user ?? user, mounts, target });
    } catch (error) {
      await removeFolder(folder);
      throw error;
    }
    this.containers.add(container);
    void container.watchForListening(
      () =>
        sandbox.hasOwnNetwork && [...this.containers].every((each) => each === container || !each.running),
    );
    return container;
  }

  /** The folders that count towards the pod's ephemeral storage. */
  ownedFolders(): OwnedFolders[] {
    const ofVolumes = this.volumes
      .emptyDirs()
      .map(([volume, folder]) => ({ owner: { volume }, folders: [folder] }));
    const ofContainers = [...this.containers].map(({ spec, folder, running }) => ({
      owner: { container: spec.name },
      folders: [folder, ...(running?.program.writableFolders ?? [])],
    }));
    return [...ofVolumes, ...ofContainers];
  }

  private targetOf({ targetContainer }: ContainerSpec): RunningProgram | undefined {
    if (!targetContainer) return undefined;
    const target = [...this.containers].find(({ spec, running }) => spec.name === targetContainer && running);
    if (!target) throw refusal(`the target container "${targetContainer}" is not running`);
    return target.running?.program;
  }

  private mountsOf({ mounts }: ContainerSpec): VolumeMount[] {
    return mounts.map(({ volume: name, path, subPath, readOnly }) => ({
      name,
      volume: this.volumes.get(name),
      subPath: checkedParts("subPath", subPath),
      path,
      readOnly,
    }));
  }
}
