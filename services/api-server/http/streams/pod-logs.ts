// Serves `pods/log`, by relaying from the kubelet of the pod's node.
import type { Moment } from "#base/time";
import type { Pod } from "#kube/types";
import { AgentService, type LogChunk, type LogOptionsInit } from "#proto/node";
import type { Core } from "../../core/core.ts";
import type { Target } from "../../core/request.ts";
import { badRequest, invalidObject } from "../../errors/api-errors.ts";
import { forbidden, invalid } from "../../errors/field-errors.ts";
import type { RestCall } from "../rest-call.ts";
import { AGENT_TIMEOUT, containerOf, KubeletConnection, type KubeletAccess } from "./kubelet-connection.ts";

const TEXT_TYPE = "text/plain";

function logOptions(call: RestCall, pod: string, now: Moment): LogOptionsInit {
  const type = { apiVersion: "v1", kind: "PodLogOptions" };
  const atLeast = (name: string, least: number): number | undefined => {
    const value = call.integer(name);
    if (value === undefined || value >= least) return value;
    throw invalidObject(type, pod, [invalid(name, value, `must be greater than or equal to ${least}`)]);
  };
  const sinceSeconds = atLeast("sinceSeconds", 1);
  const sinceTime = call.text("sinceTime");
  if (sinceSeconds && sinceTime) {
    throw invalidObject(type, pod, [
      forbidden("sinceTime", "at most one of `sinceTime` or `sinceSeconds` may be specified"),
    ]);
  }
  const sinceMs = sinceTime ? Date.parse(sinceTime) : sinceSeconds && now.epochMs - sinceSeconds * 1000;
  if (Number.isNaN(sinceMs))
    throw badRequest(`sinceTime must be an RFC 3339 time, not ${JSON.stringify(sinceTime)}`);
  return {
    follow: call.flag("follow"),
    timestamps: call.flag("timestamps"),
    tailLines: atLeast("tailLines", 0),
    limitBytes: atLeast("limitBytes", 1),
    sinceMs,
  };
}

export async function streamLogs(
  call: RestCall,
  target: Target,
  core: Core,
  access: KubeletAccess,
): Promise<void> {
  const { clock } = access;
  const options = logOptions(call, target.name, clock.now());
  const pod = (await core.reads.get(target)).object as Pod;
  const container = containerOf(pod, call.text("container"));
  if (!pod.spec.nodeName) return call.send(204, "", TEXT_TYPE);

  const kubelet = new KubeletConnection(pod, core, access);
  const closed = call.closeSignal();
  const { namespace, name } = target;
  const request = { namespace, pod: name, container, previous: call.flag("previous"), options };
  const logStream = kubelet.agent.stream(AgentService.logs, request, kubelet.signalFor(closed));
  const chunks = logStream[Symbol.asyncIterator]();
  const nextWithinTimeout = (): Promise<IteratorResult<LogChunk>> =>
    clock.within(AGENT_TIMEOUT, () => chunks.next());
  try {
    let next = await nextWithinTimeout();
    call.stream(TEXT_TYPE);
    for (; !next.done; next = await (options.follow ? chunks.next() : nextWithinTimeout())) {
      await call.write(next.value.data, closed);
    }
    call.response.end();
  } catch (error) {
    if (!closed.aborted) throw kubelet.userErrorOf(error);
  } finally {
    kubelet.close();
  }
}
