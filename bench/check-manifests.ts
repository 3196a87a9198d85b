// The manifests that the benchmarks of `check` judge.

const SPREAD = { maxSkew: 1, topologyKey: "kubernetes.io/hostname", whenUnsatisfiable: "ScheduleAnyway" };
const RESOURCES = { requests: { cpu: "10m", memory: "32Mi" }, limits: { memory: "256Mi" } };

function deploymentAndService(name: string, replicas: number, port: object, podSpec: object): object[] {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: podSpec };
  return [
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name },
      spec: { replicas, selector: { matchLabels: labels }, template },
    },
    { apiVersion: "v1", kind: "Service", metadata: { name }, spec: { selector: labels, ports: [port] } },
  ];
}

const containerOf = (name: string, rest: object): object => ({
  name: "app",
  image: `example.com/${name}:1`,
  ports: [{ containerPort: 8080 }],
  resources: RESOURCES,
  ...rest,
});

/** Three replicas that survive every scenario: spread over nodes, with probes, a preStop sleep and a budget. */
function soundService(name: string): object[] {
  const selector = { matchLabels: { app: name } };
  const container = containerOf(name, {
    readinessProbe: { httpGet: { path: "/ready", port: 8080 } },
    livenessProbe: { httpGet: { path: "/live", port: 8080 } },
    lifecycle: { preStop: { sleep: { seconds: 5 } } },
  });
  const podSpec = {
    containers: [container],
    topologySpreadConstraints: [
      { ...SPREAD, labelSelector: selector, matchLabelKeys: ["pod-template-hash"] },
    ],
  };
  return [
    ...deploymentAndService(name, 3, { name: "http", port: 80, targetPort: 8080 }, podSpec),
    {
      apiVersion: "policy/v1",
      kind: "PodDisruptionBudget",
      metadata: { name },
      spec: { maxUnavailable: 1, selector },
    },
  ];
}

export const soundServices = (count: number): object[] =>
  Array.from({ length: count }, (_, at) => soundService(`app-${at + 1}`)).flat();

/** Each service of the shop, and those that it calls. */
const SHOP: Record<string, string[]> = {
  storefront: ["catalog", "prices", "basket", "suggestions", "delivery", "orders", "banners"],
  orders: ["catalog", "prices", "basket", "delivery", "billing", "mail"],
  suggestions: ["catalog"],
  basket: ["cache"],
  catalog: [],
  prices: [],
  delivery: [],
  billing: [],
  mail: [],
  banners: [],
  cache: [],
};

function shopService(name: string, calls: readonly string[]): object[] {
  const protocol = { storefront: "http", cache: "tcp" }[name] ?? "grpc";
  const probe = { [{ http: "httpGet", tcp: "tcpSocket" }[protocol] ?? "grpc"]: { port: 8080 } };
  const container = containerOf(name, {
    env: calls.map((other) => ({ name: `${other.toUpperCase()}_ADDR`, value: `${other}:8080` })),
    readinessProbe: probe,
    livenessProbe: probe,
  });
  return deploymentAndService(name, 1, { name: protocol, port: 8080 }, { containers: [container] });
}

/** A demonstration app as most are published: one replica of each service and no preStop, so that many scenarios fail. */
export const shop = (): object[] => Object.entries(SHOP).flatMap(([name, calls]) => shopService(name, calls));
