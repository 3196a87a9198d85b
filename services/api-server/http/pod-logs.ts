// `pods/log`, relayed from the agent of the pod's node.
import type { Endpoint } from "#cluster/launch";
import type { Clock } from "#kit/clock";
import { messageOf } from "#kit/errors";
import { hasRpcCode, RpcCode } from "#kit/rpc";
import { RpcClient } from "#kit/rpc-client";
import { workloadSeconds, type Moment } from "#kit/time";
import { ApiError } from "#kube/api-error";
import { findCondition } from "#kube/conditions";
import { allContainers } from "#kube/pods";
import { nodes } from "#kube/resources";
import type { Node, Pod } from "#kube/types";
import { AgentService, type LogChunk, type LogOptionsInit } from "#proto/node";
import type { Core } from "../core/core.ts";
import { badRequest, invalidObject, notFound } from "../core/errors.ts";
import type { Target } from "../core/request.ts";
import { forbidden, invalid } from "../kinds/field-errors.ts";
import type { Exchange } from "./exchange.ts";

/** A dead node drops packets, so only silence shows it. */
const AGENT_PATIENCE = workloadSeconds(5);
const TEXT_TYPE = "text/plain";

function containerOf({ metadata, spec }: Pod, asked: string | undefined): string {
  const names = allContainers(spec).map(({ name }) => name);
  const name = asked ?? (spec.containers.length === 1 ? spec.containers[0]?.name : undefined);
  if (name === undefined) {
    throw badRequest(
      `a container name must be specified for pod ${metadata.name}, choose one of: [${names.join(" ")}]`,
    );
  }
  if (!names.includes(name)) throw badRequest(`container ${name} is not valid for pod ${metadata.name}`);
  return name;
}

function logOptions(exchange: Exchange, pod: string, now: Moment): LogOptionsInit {
  const type = { apiVersion: "v1", kind: "PodLogOptions" };
  const atLeast = (name: string, least: number): number | undefined => {
    const value = exchange.integer(name);
    if (value === undefined || value >= least) return value;
    throw invalidObject(type, pod, [invalid(name, value, `must be greater than or equal to ${least}`)]);
  };
  const [sinceSeconds, sinceTime] = [atLeast("sinceSeconds", 1), exchange.text("sinceTime")];
  if (sinceSeconds && sinceTime) {
    throw invalidObject(type, pod, [
      forbidden("sinceTime", "at most one of `sinceTime` or `sinceSeconds` may be specified"),
    ]);
  }
  const sinceMs = sinceTime ? Date.parse(sinceTime) : sinceSeconds && now.epochMs - sinceSeconds * 1000;
  if (Number.isNaN(sinceMs))
    throw badRequest(`sinceTime must be an RFC 3339 time, not ${JSON.stringify(sinceTime)}`);
  return {
    follow: exchange.flag("follow"),
    timestamps: exchange.flag("timestamps"),
    tailLines: atLeast("tailLines", 0),
    limitBytes: atLeast("limitBytes", 1),
    sinceMs,
  };
}

const unreachable = (node: string, why: string): ApiError =>
  new ApiError(503, "ServiceUnavailable", `cannot reach the agent of node ${node}: ${why}`);

function agentOf({ metadata, status }: Node, token: string): Endpoint {
  const host = status.addresses?.find(({ type }) => type === "InternalIP")?.address;
  const port = status.daemonEndpoints?.kubeletEndpoint?.Port;
  if (!host || !port) throw unreachable(metadata.name, "the Node has no InternalIP and kubelet port");
  return { host, port, token };
}

const isSilent = ({ status }: Node): boolean =>
  findCondition(status.conditions, "Ready")?.status === "Unknown";

export async function streamLogs(
  exchange: Exchange,
  target: Target,
  { reads, cache }: Core,
  { agentToken, clock }: { readonly agentToken: string; readonly clock: Clock },
): Promise<void> {
  const options = logOptions(exchange, target.name, clock.now());
  const pod = (await reads.get(target)).object as Pod;
  const container = containerOf(pod, exchange.text("container"));
  const { nodeName } = pod.spec;
  if (!nodeName) return exchange.send(204, "", TEXT_TYPE);
  const node = cache.collection(nodes.id).get(nodeName)?.object as Node | undefined;
  if (!node) throw notFound(nodes, nodeName);

  const agent = new RpcClient(agentOf(node, agentToken));
  const closed = exchange.closeSignal();
  // A followed log may be quiet for any time, so it is the node's heartbeat that ends it.
  const unwatch = cache.collection(nodes.id).watch(({ entry, deleted }) => {
    const isLost = entry.key === nodeName && (deleted || isSilent(entry.object as Node));
    if (isLost && exchange.response.headersSent) exchange.response.destroy();
  });
  const { namespace, name } = target;
  const request = { namespace, pod: name, container, previous: exchange.flag("previous"), options };
  const chunks = agent.stream(AgentService.logs, request, { signal: closed })[Symbol.asyncIterator]();
  const promptly = (): Promise<IteratorResult<LogChunk>> => clock.within(AGENT_PATIENCE, () => chunks.next());
  try {
    let next = await promptly();
    exchange.stream(TEXT_TYPE);
    for (; !next.done; next = await (options.follow ? chunks.next() : promptly())) {
      await exchange.write(next.value.data, closed);
    }
    exchange.response.end();
  } catch (error) {
    if (closed.aborted) return;
    if (hasRpcCode(error, RpcCode.NOT_FOUND)) throw new ApiError(404, "NotFound", messageOf(error));
    if (hasRpcCode(error, RpcCode.FAILED_PRECONDITION)) throw badRequest(messageOf(error));
    throw unreachable(nodeName, messageOf(error));
  } finally {
    unwatch();
    agent.close();
  }
}
