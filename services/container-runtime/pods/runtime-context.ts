import type { ComponentDeps } from "#base/component-deps";
import type { Pulls } from "#images/image-puller";
import type { RuntimeChangeInit } from "#proto/node";
import type { DiskMeter } from "../disk/disk-meter.ts";
import type { ImageCatalog } from "../images/image-service.ts";
import type { Enforcer } from "../limits/enforcer.ts";
import type { Pipes } from "../processes/pipes.ts";
import type { ProcessIndex } from "../processes/process-set.ts";
import type { Isolator } from "../sandbox/sandbox.ts";
import type { LastingFolders } from "../volumes/persistent-volumes.ts";

/** What all the pods and containers of a node share. */
export interface NodeContext extends ComponentDeps {
  readonly isolator: Isolator;
  readonly catalog: ImageCatalog;
  readonly pulls: Pulls;
  readonly index: ProcessIndex;
  readonly enforcer: Enforcer;
  readonly disk: DiskMeter;
  readonly pipes: Pipes;
  /** Absent without namespaces. */
  readonly lastingFolders?: LastingFolders;
  /** Tells everyone who watches. */
  readonly announce: (change: RuntimeChangeInit) => void;
}
