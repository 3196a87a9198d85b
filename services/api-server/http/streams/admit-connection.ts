// Passes `exec`, `attach`, `portforward` and `proxy` through admission, as the operation CONNECT.
// Upstream: `ConnectResource` in staging/src/k8s.io/apiserver/pkg/endpoints/handlers/rest.go.
import type { JsonObject } from "#kube/json";
import { sameJson } from "#kube/meta";
import type { UserInfo } from "../../auth/user.ts";
import type { Core } from "../../core/core.ts";
import type { Target } from "../../core/request.ts";
import type { RestCall } from "../rest-call.ts";

const STREAM_FLAGS = ["stdin", "stdout", "stderr", "tty"];

/** Returns the request's PodExecOptions, or the like. */
function optionsOf(call: RestCall, { resource, subresource }: Target): JsonObject {
  const type = {
    kind: resource.subresources.find(({ name }) => name === subresource)?.kind,
    apiVersion: "v1",
  };
  if (subresource === "proxy") return { ...type, path: `/${call.path.split("/").slice(8).join("/")}` };
  if (subresource === "portforward") {
    const ports = call.query.getAll("ports").flatMap((list) => list.split(",").map(Number));
    return { ...type, ports: ports.length > 0 ? ports : undefined };
  }
  return {
    ...type,
    ...Object.fromEntries(STREAM_FLAGS.filter((name) => call.flag(name)).map((name) => [name, true])),
    container: call.text("container"),
    command: subresource === "exec" ? call.query.getAll("command") : undefined,
  };
}

/** Rejects if the connection is refused. What a webhook changes in the options is changed in the call's query. */
export async function admitConnection(
  call: RestCall,
  user: UserInfo,
  target: Target,
  { writes }: Core,
): Promise<void> {
  const [asked, admitted] = [optionsOf(call, target), optionsOf(call, target)];
  await writes.admitConnection({ ...target, user, warn: call.warn }, admitted);
  for (const name of [...STREAM_FLAGS, "container", "command", "ports"]) {
    if (sameJson(asked[name], admitted[name])) continue;
    call.query.delete(name);
    for (const value of [admitted[name] ?? []].flat())
      call.query.append(name, typeof value === "string" ? value : JSON.stringify(value));
  }
}
