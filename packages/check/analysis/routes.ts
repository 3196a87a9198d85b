// Finds the Service ports and paths that may take a workload's load, as far as its manifests tell.
import { portNumberIn, targetPortOf } from "#judge/advice/serving-container";
import type { Workload } from "#judge/advice/workloads";
import { hostPortsOf, longRunningContainers } from "#kube/pods";
import type { Deployment, KubeObject, Probe, Service, ServicePort } from "#kube/types";
import type { PathFlag } from "../model/path-flag.ts";
import type { Traffic } from "../model/scenario-run.ts";

const OTHER_PROTOCOLS =
  /^(.*\/)?(grpc|h2c|https|tls|tcp|udp|dns|redis|mysql|postgres(ql)?|mongo(db)?|amqp|kafka|memcached?|gossip|peer|raft)\b/i;
const OTHER_PORTS = [
  53, 443, 1433, 2181, 3306, 4222, 5432, 5672, 6379, 8443, 9042, 9092, 11211, 27017, 50051,
];
/** The names of ports that are for monitoring, and not for the app's clients. */
const MONITORING = /metrics|\bprom(etheus)?\b|exporter|telemetry|monitor|health|\bprobes?\b|pprof|debug/i;
const MAX_PORTS = 2;

export interface Route {
  /** Absent if no Service with a ClusterIP leads there, so that `check` must make one. */
  readonly service?: string;
  readonly port: number;
  readonly targetPort: number | string;
  readonly path: string;
  readonly isProbePath?: boolean;
  /** Whether `--path` named this route for this workload, so that it must answer. */
  readonly isNamed?: boolean;
}

export type RoutePlan =
  Exclude<Traffic, { type: "loaded" }> | { readonly type: "try"; readonly routes: readonly Route[] };

interface Port {
  readonly service: Service;
  readonly port: ServicePort;
  readonly number?: number;
  /** The port's use. `http` is known to speak plain HTTP, `unknown` may speak it, and `other` is known not to. */
  readonly use: "http" | "unknown" | "admin" | "other" | "monitoring";
  readonly probePath?: string;
}

const SCRAPED_PORT = "prometheus.io/port";

const scrapedPortOf = (object: KubeObject): number =>
  Number((object as Deployment).spec.template?.metadata?.annotations?.[SCRAPED_PORT]);

function classify({ podSpec, object }: Workload, service: Service, port: ServicePort): Port {
  const number = targetPortOf(podSpec, port);
  const containers = longRunningContainers(podSpec);
  const probes = containers
    .flatMap((each) => [each.readinessProbe, each.livenessProbe, each.startupProbe])
    .filter((probe): probe is Probe => {
      const action = probe?.httpGet ?? probe?.grpc;
      return action !== undefined && portNumberIn(podSpec, action.port) === number;
    });
  const [probePath] = probes
    .flatMap(({ httpGet }) =>
      httpGet && httpGet.scheme !== "HTTPS" ? (httpGet.path ?? "/").replace(/^\/?/, "/") : [],
    )
    .filter((path) => /^[!-~]+$/.test(path));
  const declared = containers
    .flatMap(({ ports = [] }) => ports)
    .find(({ containerPort }) => containerPort === number);
  const names = [port.appProtocol, port.name, declared?.name].filter((name) => name !== undefined);
  const named = (pattern: RegExp): boolean => names.some((name) => pattern.test(name));
  const isScraped = [scrapedPortOf(object), Number(service.metadata.annotations?.[SCRAPED_PORT])].includes(
    number ?? 0,
  );
  const hasOtherPorts = containers.some(({ ports = [] }) =>
    ports.some(({ containerPort }) => containerPort !== number),
  );
  const use = (): Port["use"] => {
    if (named(MONITORING) || /-(metrics|monitoring|exporter)(-service)?$/.test(service.metadata.name))
      return "monitoring";
    if ((port.protocol ?? "TCP") !== "TCP") return "other";
    if (named(/admin|management|mgmt/i)) return "admin";
    if (named(/^(http|web)\b/i)) return probes.length > 0 && !probePath ? "other" : "http";
    if (isScraped && hasOtherPorts && !probePath) return "monitoring";
    if (probePath) return "http";
    return probes.length > 0 || named(OTHER_PROTOCOLS) || OTHER_PORTS.includes(number ?? port.port)
      ? "other"
      : "unknown";
  };
  return { service, port, number, use: use(), probePath };
}

/**
 * A container port that seems to be for clients: one that nothing probes, or one that has a client protocol's name and
 * a readiness probe. A worker's port that is only for probes does not count.
 */
function unexposedPortOf({ podSpec, object }: Workload): number | undefined {
  const isProbed = (port: number, probes: readonly (Probe | undefined)[]): boolean =>
    probes.some(
      (probe) =>
        portNumberIn(podSpec, (probe?.httpGet ?? probe?.tcpSocket ?? probe?.grpc)?.port ?? 0) === port,
    );
  return podSpec.containers
    .flatMap(({ ports = [], readinessProbe, livenessProbe, startupProbe }) =>
      ports.filter(
        ({ name = "", containerPort: port }) =>
          !MONITORING.test(name) &&
          scrapedPortOf(object) !== port &&
          (!isProbed(port, [readinessProbe, livenessProbe, startupProbe]) ||
            (/^(https?|web|grpc|api)\b/.test(name) && isProbed(port, [readinessProbe]))),
      ),
    )
    .at(0)?.containerPort;
}

const hasClusterIp = ({ spec }: Service): boolean => spec.clusterIP !== "None";

const routeTo = ({ service, port }: Port, path: string, more: Partial<Route> = {}): Route => ({
  service: hasClusterIp(service) ? service.metadata.name : undefined,
  port: port.port,
  targetPort: port.targetPort ?? port.port,
  path,
  ...more,
});

const RANKS: readonly Port["use"][] = ["http", "unknown", "admin", "other", "monitoring"];

/** Lists the routes to try, the most likely first. `flag` is the `--path` that applies to the workload. */
export function planRoutes(workload: Workload, flag?: PathFlag): RoutePlan {
  const { name } = workload.object.metadata;
  const ports = workload.services
    .flatMap((service) => (service.spec.ports ?? []).map((port) => classify(workload, service, port)))
    .sort(
      (a, b) =>
        RANKS.indexOf(a.use) - RANKS.indexOf(b.use) ||
        Number(hasClusterIp(b.service)) - Number(hasClusterIp(a.service)),
    );
  const asked = ports.find(
    ({ port, number }) =>
      (port.protocol ?? "TCP") === "TCP" && [port.port, number].includes(flag?.port ?? NaN),
  );
  if (flag?.workload !== undefined) {
    const { path, port } = flag;
    const chosen = port === undefined ? ports.find((each) => (each.port.protocol ?? "TCP") === "TCP") : asked;
    if (chosen) return { type: "try", routes: [routeTo(chosen, path, { isNamed: true })] };
    if (port !== undefined) return { type: "try", routes: [{ port, targetPort: port, path, isNamed: true }] };
    return {
      type: "unloaded",
      reason: `no Service gives it a port; name one with --path ${name}=:PORT${path}`,
    };
  }

  const served = ports.filter(({ use }) => use !== "monitoring");
  const likely = served
    .filter(
      ({ use, number }, at) =>
        /^(http|unknown)$/.test(use) && served.findIndex((each) => each.number === number) === at,
    )
    .slice(0, MAX_PORTS);
  const routes = [
    ...(flag && asked ? [routeTo(asked, flag.path)] : []),
    ...likely.flatMap((port) => [
      ...(flag && flag.port === undefined && flag.path !== "/" ? [routeTo(port, flag.path)] : []),
      routeTo(port, "/"),
      ...(port.probePath && port.probePath !== "/"
        ? [routeTo(port, port.probePath, { isProbePath: true })]
        : []),
    ]),
  ];
  if (routes.length > 0) return { type: "try", routes };
  const help = "if it also answers plain HTTP, name where with --path NAME=:PORT/PATH";
  if (served.length > 0 || workload.services.some(({ spec }) => !spec.ports?.length))
    return {
      type: "unloaded",
      reason: `its Service has no plain HTTP port, and check sends nothing else; ${help}`,
    };
  if (hostPortsOf(workload.podSpec).some((port) => !MONITORING.test(port.name ?? "")))
    return { type: "unloaded", reason: `it serves on a hostPort, and no Service leads there; ${help}` };
  const unexposed = unexposedPortOf(workload);
  if (unexposed === undefined) return { type: "none" };
  const remedy = `add one, load it with --path ${name}=:${unexposed}/, or name the port "health" if it is only for probes`;
  return { type: "unloaded", reason: `it declares port ${unexposed}, and no Service leads there; ${remedy}` };
}
