import { randomBytes } from "node:crypto";
import { Control } from "#client/control";
import { clusterNamed, type ClusterHandle } from "#client/handle";
import { HttpApi } from "#client/http-api";
import { configOf, type ClusterSettings } from "./cluster-file.ts";
import { nodesTakePods } from "./readiness.ts";
import { startCluster, type StartOptions } from "./start.ts";
import { stopCluster } from "./stop.ts";
import { ownThrowaway } from "./throwaway-owner.ts";

/** A cluster that lasts no longer than this process, however that ends. */
export interface Throwaway extends ClusterHandle {
  readonly api: HttpApi;
  readonly control: Control;
  readonly dispose: () => Promise<void>;
}

export async function startThrowaway(
  prefix: string,
  settings: ClusterSettings,
  options: StartOptions,
): Promise<Throwaway> {
  const { clock } = options;
  const cluster = clusterNamed(`${prefix}-${randomBytes(4).toString("hex")}`);
  const dispose = async (): Promise<void> => {
    await stopCluster(cluster.folder, clock);
    cluster.folder.clear({ keepData: false });
  };
  try {
    ownThrowaway(cluster.folder, clock);
    await startCluster(cluster, settings, { ...options, throwaway: true });
    const api = new HttpApi(cluster.folder);
    await nodesTakePods(
      api,
      configOf(cluster.name, settings, "none").nodes.map(({ name }) => name),
      clock,
    );
    return { ...cluster, api, control: new Control(cluster, clock), dispose };
  } catch (error) {
    await dispose();
    throw error;
  }
}
