import type { Counter, Gauge, Registry } from "prom-client";
import { counter, gauge } from "#telemetry/metrics";

/** The metrics of connections to Services, whether the kernel or the proxy carries them. */
export const connectionMetrics = (metrics: Registry): { readonly total: Counter; readonly open: Gauge } => ({
  total: counter(metrics, "kubedrill_proxy_connections_total", "TCP connections routed.", ["outcome"]),
  open: gauge(metrics, "kubedrill_proxy_open_connections", "TCP connections open."),
});
