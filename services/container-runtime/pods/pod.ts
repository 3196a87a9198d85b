import { randomBytes } from "node:crypto";
import { join } from "node:path";
import type { ContainerSpec, SandboxSpec, SandboxStatusInit } from "#proto/node";
import { refusal, RpcError } from "#transport/rpc";
import { checkedParts } from "../files/checked-paths.ts";
import { Container } from "./container.ts";
import type { NodeContext } from "./runtime-context.ts";
import { removeFolder } from "../files/paths.ts";
import type { Sandbox, VolumeMount } from "../sandbox/sandbox.ts";
import { Volumes } from "../volumes/volumes.ts";

export const hostCommandRefusal = (): RpcError =>
  refusal(
    "this cluster has no namespaces, so the manifest's command would run on your machine with your " +
      "permissions; to allow that, start the cluster with --allow-host-commands",
  );

/** A pod's sandbox, volumes and containers. Its caller makes one change to it at a time. */
export class Pod {
  readonly containers = new Set<Container>();
  readonly volumes: Volumes;
  private placed?: { readonly sandbox: Sandbox; readonly release: () => void };
  private ip = "";

  constructor(
    private readonly node: NodeContext,
    readonly spec: SandboxSpec,
    readonly folder: string,
  ) {
    this.volumes = new Volumes(join(folder, "volumes"), node.lastingFolders);
  }

  get isRunning(): boolean {
    return this.placed !== undefined;
  }

  get sandbox(): Sandbox | undefined {
    return this.placed?.sandbox;
  }

  get status(): SandboxStatusInit {
    const { podUid, namespace, name } = this.spec;
    const loopbackPorts = Object.fromEntries(this.placed?.sandbox.loopbackPorts ?? []);
    return { podUid, namespace, name, ip: this.ip, running: this.isRunning, loopbackPorts };
  }

  /** `release` gives the address back. */
  async run(ip: string, release: () => void): Promise<void> {
    try {
      const sandbox = this.node.isolator.createSandbox(this.spec, ip);
      this.node.pipes.stockUp();
      this.placed = { sandbox: await sandbox, release };
    } catch (error) {
      release();
      throw error;
    }
    this.ip = ip;
    this.node.announce({ sandboxes: [this.status] });
  }

  async stop(): Promise<void> {
    const { placed } = this;
    if (!placed) return;
    await Promise.all([...this.containers].map((container) => container.stop(0)));
    await placed.sandbox.close();
    await Promise.all(this.volumes.emptyDirs().map(([, folder]) => removeFolder(folder)));
    placed.release();
    this.placed = undefined;
    this.node.announce({ sandboxes: [this.status] });
  }

  async startContainer(spec: ContainerSpec): Promise<Container> {
    const same = [...this.containers].find(
      ({ spec: { name, attempt } }) => name === spec.name && attempt === spec.attempt,
    );
    if (same) return same;
    const sandbox = this.placed?.sandbox;
    if (!sandbox) throw refusal("the pod's sandbox has been stopped");

    const { catalog, isolator, announce } = this.node;
    const id = randomBytes(32).toString("hex");
    const folder = join(this.folder, "containers", id.slice(0, 12));
    const mounts = this.mountsOf(spec);
    const portsBefore = sandbox.loopbackPorts.size;
    const env = await sandbox.place(
      [...spec.ports.map(({ number }) => number), ...catalog.extraPorts(spec)],
      folder,
    );
    if (sandbox.loopbackPorts.size > portsBefore) announce({ sandboxes: [this.status] });

    const { namespace, name, hostname } = this.spec;
    const program = catalog.programFor(spec, {
      pod: `${namespace}/${name}`,
      env: { HOSTNAME: hostname, ...env },
    });
    if (program.fromManifest && !isolator.runsManifestCommands) throw hostCommandRefusal();

    const container = new Container(this.node, id, spec, catalog.pull(spec.image).id, folder);
    try {
      await container.start(sandbox, program, mounts);
    } catch (error) {
      await removeFolder(folder);
      throw error;
    }
    this.containers.add(container);
    return container;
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
