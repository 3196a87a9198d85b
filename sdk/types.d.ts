// The API of `import { startCluster } from "kubedrill"`. It stands alone, since it is published as it is.

/** Such as `90s` or `1m30s`. */
export type Duration = string;

/** A file, a folder or a Kubernetes object. Paths start from the working directory. */
export type Manifest = string | object;

/** Such as `2`, `500m` or `4Gi`. */
export type Quantity = string | number;

/** It also takes the keys for disk, reservations and eviction. */
export interface NodeSettings extends Readonly<Record<string, unknown>> {
  readonly name?: string;
  readonly zone?: string;
  readonly cpu?: Quantity;
  readonly memory?: Quantity;
  readonly maxPods?: number;
  readonly hollow?: boolean;
  readonly labels?: Readonly<Record<string, string>>;
  readonly taints?: readonly { readonly key: string; readonly value?: string; readonly effect: string }[];
}

/** It takes one of `command`, `standIn` and `missing`. */
export interface ImageRule {
  /** An image name, where `*` matches any run of characters. */
  readonly match: string;
  readonly command?: readonly (string | number)[];
  readonly directory?: string;
  readonly env?: Readonly<Record<string, string | number | boolean>>;
  readonly mounts?: readonly string[];
  readonly useManifestCommand?: boolean;
  readonly standIn?: Readonly<Record<string, string | number | boolean>>;
  readonly missing?: true;
}

/** The keys of a cluster file (docs/cluster-file.md), but for `speed` and `store`. */
export interface ClusterSettings {
  readonly nodes?: number | readonly NodeSettings[];
  readonly hollowNodes?: number;
  readonly pools?: readonly (NodeSettings & { readonly name: string; readonly max: number })[];
  readonly nodeAutoscaler?: object;
  readonly nats?: object;
  readonly isolation?: "namespaces" | "none";
  readonly allowHostCommands?: boolean;
  readonly images?: readonly ImageRule[];
  readonly unknownImages?: "stand-in" | "fail";
  readonly imagePullTime?: Duration;
  readonly hostPorts?: readonly number[];
  readonly routingDelay?: Duration;
  readonly metricsResolution?: Duration;
  readonly metricsLag?: Duration;
  readonly rateWindow?: Duration;
  readonly prometheus?: { readonly url: string; readonly queries: Readonly<Record<string, string>> };
  readonly verticalMinimum?: { readonly cpu?: Quantity; readonly memory?: Quantity };
  readonly seed?: number;
}

export interface LoadSettings {
  readonly rate?: number;
  readonly duration?: Duration;
  readonly shape?: "constant" | "ramp" | "step" | "spike" | "wave";
  readonly peak?: number;
  readonly steps?: number;
  readonly at?: Duration;
  readonly hold?: Duration;
  readonly period?: Duration;
  /** A CSV file, in place of all the above. */
  readonly series?: string;
  readonly namespace?: string;
  readonly method?: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: string;
  readonly timeout?: Duration;
  readonly keepAlive?: boolean;
  /** Lets errors quote its query string, headers and body. */
  readonly show?: boolean;
}

export interface LoadResult {
  readonly sent: number;
  readonly ok: number;
  readonly failed: number;
  /** Those that left over 100 ms behind their schedule. If there are many, the host was too busy. */
  readonly late: number;
  readonly failuresByCause: Readonly<Record<string, number>>;
  readonly latencyMs: { readonly p50: number; readonly p99: number; readonly max: number };
}

// `make drill-schema` writes these three types from the table of faults.
export type FaultVerb = "kill" | "pause" | "partition";
export type RemedyVerb = "start" | "resume" | "heal";
export type InjectedFault = "hang" | "crash" | "unready" | "slow" | "leak" | "burn" | "clear";

export interface Cluster {
  /** For `kubedrill --name`. */
  readonly name: string;
  /** The path of its kubeconfig. */
  readonly kubeconfig: string;
  apply(...manifests: Manifest[]): Promise<void>;
  /** Until an object such as `deploy/web` is ready and routes have caught up. Rejects at the time-out, 2m by default. */
  settled(
    object: string,
    options?: { readonly timeout?: Duration; readonly fastForward?: boolean },
  ): Promise<void>;
  /** The target is such as `node/node-2`, `controllers/leader` or `node-of/deploy/web`. */
  fault(verb: FaultVerb, target: string, options?: { readonly for?: Duration }): Promise<void>;
  mend(verb: RemedyVerb, target: string): Promise<void>;
  inject(
    target: string,
    fault: InjectedFault,
    options?: { readonly amount?: string; readonly count?: number; readonly container?: string },
  ): Promise<void>;
  /** The target is `svc/NAME[:PORT][/PATH]`. Resolves when it ends, so leave it unawaited to act meanwhile. */
  load(target: string, settings: LoadSettings): Promise<LoadResult>;
  /** Takes any step of a drill file. Rejects if it is a wait or an expectation that does not pass. */
  step(step: object): Promise<void>;
  /** Ends every process and removes every file. The end of this process does too. */
  dispose(): Promise<void>;
}

/** Starts a throwaway cluster. */
export function startCluster(settings?: ClusterSettings): Promise<Cluster>;
