// Upstream: pkg/apis/core/validation/validation.go.
import type { Lifecycle, LifecycleHandler, Probe } from "#kube/types";
import { forbidden, invalid, required } from "../../errors/field-errors.ts";
import {
  fieldsSet,
  formatted,
  nonNegativeFields,
  oneOf,
  portNumber,
  portNumberOrName,
  type Errors,
} from "../validation/fields.ts";
import { headerName } from "../validation/formats.ts";
import type { PROBES } from "./defaults.ts";

type Handler = LifecycleHandler & Pick<Probe, "grpc">;

function* checkHandler(path: string, handler: Handler, graceSeconds: number): Errors {
  const [type, ...extra] = fieldsSet(handler, ["exec", "httpGet", "tcpSocket", "grpc", "sleep"]);
  const { exec, httpGet, tcpSocket, grpc, sleep } = handler;
  if (!type) yield required(path, "must specify a handler type");
  else if (exec) {
    if (!exec.command?.length) yield required(`${path}.exec.command`);
  } else if (httpGet) {
    yield* portNumberOrName(`${path}.httpGet.port`, httpGet.port);
    yield* oneOf(`${path}.httpGet.scheme`, httpGet.scheme, ["HTTP", "HTTPS"]);
    for (const { name = "" } of httpGet.httpHeaders ?? []) {
      yield* formatted(`${path}.httpGet.httpHeaders`, name, headerName);
    }
  } else if (tcpSocket) yield* portNumberOrName(`${path}.tcpSocket.port`, tcpSocket.port);
  else if (grpc) yield* portNumber(`${path}.grpc.port`, grpc.port);
  else if (sleep && (sleep.seconds < 0 || sleep.seconds > graceSeconds)) {
    const rule = `must be non-negative and less than terminationGracePeriodSeconds (${graceSeconds})`;
    yield invalid(`${path}.sleep`, sleep.seconds, rule);
  }
  for (const other of extra) yield forbidden(`${path}.${other}`, "may not specify more than 1 handler type");
}

export function* checkProbe(path: string, kind: (typeof PROBES)[number], probe: Probe): Errors {
  yield* checkHandler(path, probe, 0);
  yield* nonNegativeFields(path, probe, [
    "initialDelaySeconds",
    "timeoutSeconds",
    "periodSeconds",
    "successThreshold",
    "failureThreshold",
  ]);
  const grace = probe.terminationGracePeriodSeconds;
  const gracePath = `${path}.terminationGracePeriodSeconds`;
  if (grace !== undefined && grace <= 0) yield invalid(gracePath, grace, "must be greater than 0");
  if (kind === "readinessProbe") {
    if (grace !== undefined) yield invalid(gracePath, grace, "must not be set for readinessProbes");
  } else if (probe.successThreshold !== 1) {
    yield invalid(`${path}.successThreshold`, probe.successThreshold, "must be 1");
  }
}

export function* checkLifecycle(
  path: string,
  { postStart, preStop }: Lifecycle,
  graceSeconds: number,
): Errors {
  if (postStart) yield* checkHandler(`${path}.postStart`, postStart, graceSeconds);
  if (preStop) yield* checkHandler(`${path}.preStop`, preStop, graceSeconds);
}
