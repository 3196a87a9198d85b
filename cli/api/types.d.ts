// The API of `import { startCluster } from "kubedrill"`. It stands alone, since it is published as it is.

/** Such as `90s` or `1m30s`. */
export type Duration = string;

/** A file, a folder or a Kubernetes object. Paths start from the working directory. */
export type Manifest = string | object;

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
  fault(
    verb: "kill" | "pause" | "partition",
    target: string,
    options?: { readonly for?: Duration },
  ): Promise<void>;
  mend(verb: "start" | "resume" | "heal", target: string): Promise<void>;
  inject(
    target: string,
    fault: "hang" | "crash" | "unready" | "slow" | "leak" | "burn" | "clear",
    options?: { readonly amount?: string; readonly count?: number; readonly container?: string },
  ): Promise<void>;
  /** The target is `svc/NAME[:PORT][/PATH]`. Resolves when it ends, so leave it unawaited to act meanwhile. */
  load(target: string, settings: LoadSettings): Promise<LoadResult>;
  /** Takes any step of a drill file. Rejects if it is a wait or an expectation that does not pass. */
  step(step: object): Promise<void>;
  /** Ends every process and removes every file. The end of this process does too. */
  dispose(): Promise<void>;
}

/** Starts a throwaway cluster. The settings are those of a cluster file, but for `speed` and `store`. */
export function startCluster(settings?: object): Promise<Cluster>;
