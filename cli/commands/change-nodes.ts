import type { Clock } from "#base/clock";
import { UserError } from "#base/errors";
import { realMs } from "#base/time";
import { KubeClient } from "#client/kube-client";
import { validate } from "#input/validate";
import { ignoreNotFound } from "#kube/api-error";
import { controllerOf, keyOf } from "#kube/meta";
import { isNodeReady } from "#kube/nodes";
import { isPodActive } from "#kube/pods";
import { nodes, pods } from "#kube/resources";
import type { Node, Pod } from "#kube/types";
import { nodeSettings, shapeOf } from "#cluster-file/nodes";
import { nodesTakePods } from "#driver/readiness";
import { drain, victimsOn } from "#scheduling/drain";
import { print, remark } from "../output/terminal.ts";
import { controlOf, type Context } from "./context.ts";

const DEFAULT_TIMEOUT_MS = 120_000;
const RETRY_PERIOD = realMs(500);

export interface AddFlags {
  readonly pool?: string;
  readonly count?: number;
  readonly hollow?: boolean;
  readonly zone?: string;
  readonly cpu?: string;
  readonly memory?: string;
  readonly maxPods?: number;
  readonly label?: readonly string[];
  readonly taint?: readonly string[];
}

export interface RemoveFlags {
  readonly timeout?: number;
  readonly force?: boolean;
}

function parts(text: string, pattern: RegExp, form: string): (string | undefined)[] {
  const match = pattern.exec(text);
  if (!match) throw new UserError(`${JSON.stringify(text)} must have the form ${form}`);
  return match.slice(1);
}

export async function addNodes(context: Context, name: string | undefined, flags: AddFlags): Promise<void> {
  const { pool, count = 1, label = [], taint = [], ...rest } = flags;
  if (name !== undefined && count > 1) throw new UserError(`only one node can be named ${name}`);
  const labels: unknown = Object.fromEntries(label.map((text) => parts(text, /^([^=]*)=(.*)$/, "KEY=VALUE")));
  const taints = taint.map((text) => {
    const [key, value, effect] = parts(text, /^([^=:]*)(?:=([^:]*))?:(.*)$/, "KEY[=VALUE]:EFFECT");
    return { key, value, effect };
  });
  const settings = validate(nodeSettings, {
    value: { name, labels, taints, ...rest },
    locate: () => "node add",
  });
  const wish = { ...shapeOf(settings), name, zone: settings.zone, pool };

  const added = await (await controlOf(context)).addNodes(wish, count);
  const names = added.map((node) => node.name);
  await nodesTakePods(new KubeClient(context.cluster.folder), names, context.clock);
  for (const node of added)
    print(`${node.hollow ? "Hollow node" : "Node"} ${node.name} is ready, in ${node.zone}.`);
}

export async function removeNode(context: Context, name: string, flags: RemoveFlags): Promise<void> {
  const control = await controlOf(context);
  await control.removeNode({ name, checkOnly: true });
  const api = new KubeClient(context.cluster.folder);
  const node = await api.get(nodes, { name }).catch(ignoreNotFound);
  if (node && !flags.force) await empty(node, api, context.clock, flags.timeout ?? DEFAULT_TIMEOUT_MS);
  await control.removeNode({ name });
  await api.delete(nodes, { name }).catch(ignoreNotFound);
  print(`Node ${name} is removed.`);
}

async function empty(node: Node, api: KubeClient, clock: Clock, timeoutMs: number): Promise<void> {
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
  const victims = victimsOn(name, await api.list(pods));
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
