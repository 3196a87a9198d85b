import { lastingContainers } from "#kube/pods";
import { hasLabels } from "#kube/selectors";
import type { Container, Deployment, Probe, Service, ServicePort } from "#kube/types";

const OTHER_PROTOCOLS =
  /^(.*\/)?(grpc|h2c|https|tls|tcp|udp|dns|redis|mysql|postgres(ql)?|mongo(db)?|amqp|kafka|memcached?)\b/i;
const OTHER_PORTS = [
  53, 443, 1433, 2181, 3306, 4222, 5432, 5672, 6379, 8443, 9042, 9092, 11211, 27017, 50051,
];
const MOST_PORTS = 2;

/** Where to try sending load, the likeliest first, or why there is nowhere. */
export type Routes = { readonly routes: readonly string[] } | { readonly unloaded: string };

/** The higher, the likelier that it serves the app's HTTP. At 0 it is known not to. */
function judgePort(port: ServicePort, containers: readonly Container[]): { rank: number; paths: string[] } {
  const declared = containers.flatMap(({ ports = [] }) => ports);
  const numberOf = (wanted: string | number): number | undefined =>
    typeof wanted === "number" ? wanted : declared.find(({ name }) => name === wanted)?.containerPort;
  const target = numberOf(port.targetPort ?? port.port);
  const probes = containers
    .flatMap((each) => [each.readinessProbe, each.livenessProbe, each.startupProbe])
    .filter((probe): probe is Probe => {
      const action = probe?.httpGet ?? probe?.grpc;
      return action !== undefined && numberOf(action.port) === target;
    });
  const [probed] = probes.flatMap(({ httpGet }) =>
    httpGet && httpGet.scheme !== "HTTPS" ? [httpGet.path ?? "/"] : [],
  );
  const paths = [...new Set(["/", probed?.replace(/^\/?/, "/") ?? "/"])].filter((path) =>
    /^[!-~]+$/.test(path),
  );
  const label = port.appProtocol ?? port.name ?? "";
  if ((port.protocol ?? "TCP") !== "TCP" || (probes.length > 0 && !probed)) return { rank: 0, paths };
  if (/metrics|admin|health|debug/i.test(label)) return { rank: 1, paths };
  if (probed !== undefined || /^(http|web)\b/i.test(label)) return { rank: 3, paths };
  return { rank: OTHER_PROTOCOLS.test(label) || OTHER_PORTS.includes(target ?? port.port) ? 0 : 2, paths };
}

export function routesTo({ metadata, spec: { template } }: Deployment, services: readonly Service[]): Routes {
  const selecting = services.filter(
    ({ metadata: { namespace }, spec: { selector = {}, type } }) =>
      namespace === metadata.namespace &&
      type !== "ExternalName" &&
      Object.keys(selector).length > 0 &&
      hasLabels(selector, template.metadata?.labels),
  );
  if (selecting.length === 0) return { unloaded: "no Service selects its pods" };
  const routed = selecting.filter(({ spec }) => spec.clusterIP !== "None");
  if (routed.length === 0) return { unloaded: "its Service is headless" };
  const containers = template.spec ? lastingContainers(template.spec) : [];
  const routes = routed
    .flatMap(({ metadata: { name }, spec: { ports = [] } }) =>
      ports.map((port) => ({ address: `svc/${name}:${port.port}`, ...judgePort(port, containers) })),
    )
    .filter(({ rank }) => rank > 0)
    .sort((a, b) => b.rank - a.rank)
    .slice(0, MOST_PORTS)
    .flatMap(({ address, paths }) => paths.map((path) => address + path));
  return routes.length > 0 ? { routes } : { unloaded: "its Service has no plain HTTP port" };
}
