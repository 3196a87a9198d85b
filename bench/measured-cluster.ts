import { setTimeout as pause } from "node:timers/promises";
import { systemClock } from "#base/system-clock";
import { follow } from "#driver/follow";
import type { KubeApi } from "#driver/kube-api";
import { deployments, type Resource } from "#kube/resources";
import type { Container, Deployment, KubeObject } from "#kube/types";
import { cpuSecondsOf } from "./processes.ts";

/** The image name under which both clusters run busybox's HTTP server. */
export const WEB_IMAGE = "busybox:1.36";
/** `$0` is busybox. */
export const SERVE = 'trap "exit 0" TERM; "$0" httpd -f -p 8080 -h /tmp & wait';
export const STAND_IN_IMAGE = "kubedrill/app:1";
const TIMEOUT_MS = 20 * 60_000;

/** The samples of one figure, as `NAME (UNIT)`. */
export type Figures = Record<string, number[]>;

export interface ClusterAccess {
  readonly api: KubeApi;
  readonly image: string;
  /** How long `up` took. */
  readonly upSeconds: number;
  readonly pids: () => Promise<number[]>;
  /** Runs the command line on this cluster. The reference has none. */
  readonly kubedrill: (...args: string[]) => Promise<string>;
}

/** A cluster that has just come up, and the means to time work on it. */
export class MeasuredCluster {
  private readonly ended = new AbortController();
  private check: (() => void) | undefined;

  constructor(readonly access: ClusterAccess) {}

  /** The objects by uid, kept current by a watch. */
  async cache<T extends KubeObject>(
    resource: Resource<T>,
    onChange?: (before: T | undefined, after: T | undefined) => void,
  ): Promise<ReadonlyMap<string, T>> {
    const objects = new Map<string, T>();
    const note = (before: T | undefined, after: T | undefined): void => {
      if (before) objects.delete(before.metadata.uid);
      if (after) objects.set(after.metadata.uid, after);
      onChange?.(before, after);
      this.check?.();
    };
    await follow(this.access.api, resource, note, { clock: systemClock(), signal: this.ended.signal });
    return objects;
  }

  /** Looks again after each change to a cache. */
  async until(what: string, holds: () => boolean, limitMs = TIMEOUT_MS): Promise<void> {
    const timeout = new AbortController();
    const held = new Promise<void>((resolve) => {
      this.check = () => {
        if (holds()) resolve();
      };
      this.check();
    });
    const late = pause(limitMs, undefined, timeout).then(() => {
      throw new Error(`gave up waiting for ${what}`);
    });
    await Promise.race([held, late]).finally(() => {
      this.check = undefined;
      timeout.abort();
    });
  }

  async cpuSeconds(): Promise<number> {
    return cpuSecondsOf(await this.access.pids());
  }

  /** The time that the work took, and the cluster's CPU time meanwhile. */
  async measure(work: () => Promise<unknown>): Promise<{ seconds: number; cpuSeconds: number }> {
    const before = await this.cpuSeconds();
    const seconds = await secondsOf(work);
    return { seconds, cpuSeconds: (await this.cpuSeconds()) - before };
  }

  container(rest: Partial<Container> = {}): Container {
    return { name: "app", image: this.access.image, command: ["sh", "-c", SERVE, "busybox"], ...rest };
  }

  create<T extends KubeObject>(
    resource: Resource<T>,
    name: string,
    rest: object = {},
    namespace = "default",
  ): Promise<T> {
    const { apiVersion, kind, namespaced } = resource;
    const metadata = { name, ...(namespaced && { namespace }) };
    return this.access.api.create(resource, { apiVersion, kind, metadata, ...rest } as unknown as T);
  }

  deploy(
    name: string,
    replicas: number,
    container = this.container(),
    namespace?: string,
  ): Promise<Deployment> {
    const labels = { app: name };
    const template = { metadata: { labels }, spec: { containers: [container] } };
    return this.create(
      deployments,
      name,
      { spec: { replicas, selector: { matchLabels: labels }, template } },
      namespace,
    );
  }

  /** Gives the function that counts the available pods of all Deployments. */
  async availability(): Promise<() => number> {
    let available = 0;
    await this.cache(deployments, (before, after) => {
      available += (after?.status.availableReplicas ?? 0) - (before?.status.availableReplicas ?? 0);
    });
    return () => available;
  }

  async deployAndWait(name: string, replicas: number, container?: Container): Promise<void> {
    const available = await this.availability();
    await this.deploy(name, replicas, container);
    await this.until(`${replicas} available pods`, () => available() === replicas);
  }

  close(): void {
    this.ended.abort();
  }
}

export async function secondsOf(work: () => Promise<unknown>): Promise<number> {
  const startedMs = performance.now();
  await work();
  return (performance.now() - startedMs) / 1000;
}

export interface Row {
  readonly title: string;
  readonly target: string;
  /** kubedrill's cluster file. */
  readonly cluster?: object;
  /** The options of the reference's `up`. Without them the row is kubedrill's alone. */
  readonly reference?: readonly string[];
  /** Whether the work begins as soon as `up` returns, while the standbys have yet to start. */
  readonly isPartOfStart?: boolean;
  /** Whether it is measured with the stand-in too. */
  readonly withStandIn?: boolean;
  /** Whether kubedrill has WEB_IMAGE as a real image in its store, and not as a rule for a local program. */
  readonly withRealImage?: boolean;
  readonly run: (cluster: MeasuredCluster) => Promise<Figures>;
}

/** A row whose commands need no cluster to be up. */
export interface ClusterlessRow extends Pick<Row, "title" | "target"> {
  readonly runAlone: () => Promise<Figures>;
}

/** For a quick look: SIZE=0.1 takes a tenth of each count. Titles give the counts that were used. */
export const sized = (count: number): number =>
  Math.max(1, Math.round(count * Number(process.env.SIZE || 1)));
