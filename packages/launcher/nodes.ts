// `kubedrill node add` and `kubedrill node remove`.
import { UserError } from "#base/errors";
import { realMs } from "#base/time";
import type { CommandDeps } from "#client/handle";
import { KubeClient } from "#client/kube-client";
import { SupervisorClient } from "#client/supervisor-client";
import { nodeSettings, shapeOf } from "#cluster-file/nodes";
import { nodesTakePods } from "#driver/readiness";
import { validate } from "#input/validate";
import { ignoreNotFound } from "#kube/api-error";
import { controllerOf, keyOf } from "#kube/meta";
import { isNodeReady } from "#kube/nodes";
import { isPodActive } from "#kube/pods";
import { nodes, pods } from "#kube/resources";
import type { Node, Pod } from "#kube/types";
import type { NodeStatus } from "#proto/supervisor";
import { drain, podsToDrain } from "#scheduling/drain";

const DEFAULT_TIMEOUT_MS = 120_000;
const RETRY_PERIOD = realMs(500);

export interface NodeRequest {
  readonly name?: string;
  readonly pool?: string;
  readonly count?: number;
  /** The keys of a node in a cluster file, not yet validated. */
  readonly settings: object;
}

export interface RemoveFlags {
  readonly timeout?: number;
  readonly force?: boolean;
}

/** Starts nodes, and resolves once they take pods. */
export async function addNodes(
  { cluster, clock, remark }: CommandDeps,
  request: NodeRequest,
): Promise<NodeStatus[]> {
  const { name, pool, count = 1 } = request;
  if (name !== undefined && count > 1) throw new UserError(`only one node can be named ${name}`);
  const settings = validate(nodeSettings, { value: { name, ...request.settings }, locate: () => "node add" });
  const config = { ...shapeOf(settings), name, zone: settings.zone, pool };

  const added = await new SupervisorClient(cluster, clock, remark).addNodes(config, count);
  const names = added.map((node) => node.name);
  await nodesTakePods(new KubeClient(cluster.folder), names, clock);
  return added;
}

/** Drains a node unless forced, then ends its processes and deletes its Node. */
export async function removeNode(deps: CommandDeps, name: string, flags: RemoveFlags): Promise<void> {
  const { cluster, clock, remark } = deps;
  const control = new SupervisorClient(cluster, clock, remark);
  await control.removeNode({ name, checkOnly: true });
  const api = new KubeClient(cluster.folder);
  const node = await api.get(nodes, { name }).catch(ignoreNotFound);
  if (node && !flags.force) await drainOrRefuse(node, api, flags.timeout ?? DEFAULT_TIMEOUT_MS, deps);
  await control.removeNode({ name });
  await api.delete(nodes, { name }).catch(ignoreNotFound);
}

/** Throws a `UserError`, and lifts its own cordon, if a pod cannot leave the node. */
async function drainOrRefuse(
  node: Node,
  api: KubeClient,
  timeoutMs: number,
  { clock, remark }: CommandDeps,
): Promise<void> {
  const { name } = node.metadata;
  const cordon = (unschedulable: true | null): Promise<Node> =>
    api.patch(nodes, { name }, { spec: { unschedulable } });
  const limit = realMs(timeoutMs);
  const options = {
    retryPeriod: RETRY_PERIOD,
    evictionLimit: limit,
    terminationLimit: limit,
    onRefusal: (pod: Pod, reason: string) => remark(`Waiting for pod ${keyOf(pod)}: ${reason}`),
  };

  await cordon(true);
  const victims = podsToDrain(name, await api.list(pods));
  const problems = victims
    .filter((pod) => isPodActive(pod) && !controllerOf(pod))
    .map((pod) => `pod ${keyOf(pod)} has no controller to replace it`);
  if (victims.length > 0 && !isNodeReady(node)) {
    problems.push("it is not Ready, so its pods would never be seen to end");
  }
  if (problems.length === 0) problems.push(...(await drain(victims, api, clock, options)));
  if (problems.length === 0) return;
  if (!node.spec.unschedulable) await cordon(null);
  const lines = problems.map((problem) => `\n  ${problem}`).join("");
  throw new UserError(
    `node ${name} stays, since it cannot be drained:${lines}\nWith --force its pods die with it.`,
  );
}
