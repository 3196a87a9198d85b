import type { ComponentDeps } from "#base/component-deps";
import type { RuntimeChangeInit } from "#proto/node";
import type { DiskMeter } from "../disk/disk-meter.ts";
import type { ImageService } from "../images/image-service.ts";
import type { LimitEnforcer } from "../limits/enforcer.ts";
import type { Pipes } from "../processes/pipes.ts";
import type { ProcessIndex } from "../processes/process-set.ts";
import type { Isolator } from "../sandbox/sandbox.ts";

/** The parts of the runtime that all the pods and containers of a node share. */
export interface RuntimeContext extends ComponentDeps {
  readonly isolator: Isolator;
  readonly images: ImageService;
  readonly processIndex: ProcessIndex;
  readonly enforcer: LimitEnforcer;
  readonly disk: DiskMeter;
  readonly pipes: Pipes;
  /** Whether commands from a manifest or from `kubectl exec` may run. */
  readonly allowsManifestCommands: boolean;
  /** Sends a change to every watcher. */
  readonly broadcast: (change: RuntimeChangeInit) => void;
}
