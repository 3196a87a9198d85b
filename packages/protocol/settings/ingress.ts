import type { Labels } from "#kube/types";

/** The cluster file's `ingress` key. The durations are in real time, which the speed does not shorten. */
export interface IngressSettings {
  /** The time from a change in a Service's endpoints to the controller's acting on it. */
  readonly endpointDelayMs: number;
  /** The most pods that one request is sent to. By default, the class decides. */
  readonly tries?: number;
  readonly connectTimeoutMs: number;
  /** The longest that a pod may stay silent while it owes a response. */
  readonly readTimeoutMs: number;
  /** The time for which an unused connection to a pod is kept. */
  readonly idleTimeoutMs: number;
  /** The pod that NetworkPolicies take the controller for. By default, the class decides. */
  readonly runsAs?: {
    readonly namespace: string;
    readonly namespaceLabels?: Labels;
    readonly podLabels?: Labels;
  };
}

/**
 * ingress-nginx's defaults. Its workers fetch endpoints once a second.
 * Upstream: internal/ingress/controller/config/config.go and rootfs/etc/nginx/lua/balancer.lua in
 * kubernetes/ingress-nginx.
 */
export const DEFAULT_INGRESS_SETTINGS: IngressSettings = {
  endpointDelayMs: 1000,
  connectTimeoutMs: 5000,
  readTimeoutMs: 60_000,
  idleTimeoutMs: 60_000,
};

export const MAX_ENDPOINT_DELAY_MS = 60_000;
export const MAX_TRIES = 10;
