// `pods/log`, relayed from the agent of the pod's node.
import type { Moment } from "#base/time";
import type { Pod } from "#kube/types";
import { AgentService, type LogChunk, type LogOptionsInit } from "#proto/node";
import type { Core } from "../../core/core.ts";
import type { Target } from "../../core/request.ts";
import { badRequest, invalidObject } from "../../errors/api-errors.ts";
import { forbidden, invalid } from "../../errors/field-errors.ts";
import type { Exchange } from "../http-call.ts";
import { AGENT_TIMEOUT, containerOf, NodeLine, type NodeAccess } from "./kubelet-connection.ts";

const TEXT_TYPE = "text/plain";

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

export async function streamLogs(
  exchange: Exchange,
  target: Target,
  core: Core,
  access: NodeAccess,
): Promise<void> {
  const { clock } = access;
  const options = logOptions(exchange, target.name, clock.now());
  const pod = (await core.reads.get(target)).object as Pod;
  const container = containerOf(pod, exchange.text("container"));
  if (!pod.spec.nodeName) return exchange.send(204, "", TEXT_TYPE);

  const line = new NodeLine(pod, core, access);
  const closed = exchange.closeSignal();
  const { namespace, name } = target;
  const request = { namespace, pod: name, container, previous: exchange.flag("previous"), options };
  const call = line.agent.stream(AgentService.logs, request, line.signalFor(closed));
  const chunks = call[Symbol.asyncIterator]();
  const promptly = (): Promise<IteratorResult<LogChunk>> => clock.within(AGENT_TIMEOUT, () => chunks.next());
  try {
    let next = await promptly();
    exchange.stream(TEXT_TYPE);
    for (; !next.done; next = await (options.follow ? chunks.next() : promptly())) {
      await exchange.write(next.value.data, closed);
    }
    exchange.response.end();
  } catch (error) {
    if (!closed.aborted) throw line.explain(error);
  } finally {
    line.close();
  }
}
