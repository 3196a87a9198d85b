// Finds whether a Service's pods listen, through the API server's proxy, which connects to a pod's own address.
import type { Clock } from "#base/clock";
import { realSeconds } from "#base/time";
import { portNumberIn } from "#judge/advice/serving-container";
import { ApiError } from "#kube/api-error";
import { isPodActive, isPodReady } from "#kube/pods";
import { pods, services } from "#kube/resources";
import { hasLabels } from "#kube/selectors";
import type { PodSpec } from "#kube/types";
import type { BackendConnection, ServicePortRef } from "#protocol/messages/component-api";
import type { ApiConnection } from "../connection/api-connection.ts";
import type { ScopedApi } from "../scope/scoped-api.ts";

/** These may come from a proxy in front of the API server, and not from the pod. */
const GATEWAY_ERRORS = [502, 503, 504];
const MAX_BACKENDS = 50;
const TIMEOUT = realSeconds(5);

/**
 * Reads the error of a proxied GET. Any answer from the pod, in whatever protocol, shows that it listens.
 * Upstream: staging/src/k8s.io/apimachinery/pkg/util/proxy/transport.go.
 */
export function outcomeOf(error: unknown): BackendConnection["outcome"] {
  if (!(error instanceof ApiError)) return "unknown";
  const [, cause] = /error trying to reach service: (.*)/s.exec(error.message) ?? [];
  if (cause === undefined)
    return error.message.startsWith("the API server answered") && !GATEWAY_ERRORS.includes(error.code)
      ? "connected"
      : "unknown";
  if (/connection refused|ECONNREFUSED/.test(cause)) return "refused";
  return /malformed HTTP|connection reset|^(unexpected )?EOF|server closed|readLoop/.test(cause)
    ? "connected"
    : "unknown";
}

/** Whether a ready pod's readiness shows that it listens on this port, as the kubelet probes the pod's own address. */
export const isProbedOn = (spec: PodSpec, port: number): boolean =>
  spec.containers.some(({ readinessProbe: probe }) => {
    const action = probe?.httpGet ?? probe?.tcpSocket ?? probe?.grpc;
    return action !== undefined && !("host" in action) && portNumberIn(spec, action.port) === port;
  });

export async function connectToBackends(
  { namespace, name, port }: ServicePortRef,
  {
    api,
    connection,
    clock,
  }: { readonly api: ScopedApi; readonly connection: ApiConnection; readonly clock: Clock },
): Promise<BackendConnection[]> {
  const { spec } = await api.get(services, { namespace, name });
  const { targetPort = port } =
    spec.ports?.find((each) => each.port === port && each.protocol === "TCP") ?? {};
  const backends = (await api.list(pods, namespace))
    .filter((pod) => hasLabels(spec.selector, pod.metadata.labels) && isPodActive(pod) && isPodReady(pod))
    .flatMap((pod) => {
      const number = portNumberIn(pod.spec, targetPort);
      return number === undefined ? [] : [{ pod: pod.metadata.name, port: number, podSpec: pod.spec }];
    });
  return Promise.all(
    backends.slice(0, MAX_BACKENDS).map(async ({ podSpec, ...backend }) => {
      const path = `${api.pathOf(pods, { namespace, name: backend.pod })}:${backend.port}/proxy/`;
      const outcome = await clock
        .within(
          TIMEOUT,
          async (signal) => void (await connection.open("GET", path, { signal, isSentOnce: true })).destroy(),
        )
        .then(() => "connected" as const, outcomeOf);
      // An app that lacks a dependency may hang or answer 503, and listens all the same.
      const isShown = outcome === "unknown" && isProbedOn(podSpec, backend.port);
      return { ...backend, outcome: isShown ? "connected" : outcome };
    }),
  );
}
