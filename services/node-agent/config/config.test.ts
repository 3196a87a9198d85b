import { describe, expect, test } from "vitest";
import { aPod } from "#kube/objects.fixtures";
import { routedNetwork } from "#pod-network/routed-network";
import { PortProtocol } from "#proto/node";
import { imageNameProblem } from "#kube/image-reference";
import { containerSpecOf } from "./container-spec.ts";
import { environmentOf, expand } from "./environment.ts";
import { sandboxSpecOf } from "./sandbox-spec.ts";
import { serviceVariables } from "./service-variables.ts";
import { filesOf } from "./volumes.ts";

const config = {
  token: () => "a-token",
  configMap: (name) =>
    name === "cm" ? { data: { a: "1", empty: "" }, binaryData: { bin: btoa("raw") } } : undefined,
  secret: (name) => (name === "s" ? { data: { password: btoa("hunter2") } } : undefined),
};
const app = { name: "app", resources: { requests: { cpu: "250m" }, limits: { memory: "64Mi" } } };
const pod = aPod("web", { metadata: { labels: { tier: "front" } }, spec: { containers: [app] } });
const downwardApi = { pod, podIp: "10.244.1.2", hostIp: "10.200.0.11", allocatable: { cpu: "2" } };

describe("the environment", () => {
  const environment = (fields) =>
    Object.fromEntries(environmentOf({ ...app, ...fields }, downwardApi, config, new Map([["LINK", "l"]])));
  const valueFrom = (source) => environment({ env: [{ name: "X", valueFrom: source }] }).X;

  test.each([
    ["$(A)-$(A)", "1-1"],
    ["$(B)", "$(B)"],
    ["$$(A)", "$(A)"],
    ["$$$(A)", "$1"],
    ["$A $(A", "$A $(A"],
  ])("expands %s to %s", (text, want) => expect(expand(text, (name) => ({ A: "1" })[name])).toBe(want));

  test("refuses variables that double each other without end", () => {
    const env = [{ name: "A", value: "x" }, ...Array(40).fill({ name: "A", value: "$(A)$(A)" })];
    expect(() => environment({ env })).toThrow("$(A) expands a value beyond 131072 characters");
  });

  test("lets later entries win, and refer to earlier ones only", () => {
    const envFrom = [{ configMapRef: { name: "cm" } }, { prefix: "S_", secretRef: { name: "s" } }];
    const env = [
      { name: "a", value: "$(a)$(LINK)$(Z)" },
      { name: "Z", value: "z" },
    ];
    expect(environment({ envFrom, env })).toEqual({
      LINK: "l",
      a: "1l$(Z)",
      empty: "",
      S_password: "hunter2",
      Z: "z",
    });
  });

  test.each([
    [{ fieldRef: { fieldPath: "metadata.labels['tier']" } }, "front"],
    [{ fieldRef: { fieldPath: "metadata.labels['constructor']" } }, ""],
    [{ fieldRef: { fieldPath: "status.podIP" } }, "10.244.1.2"],
    [{ resourceFieldRef: { resource: "requests.cpu", divisor: "0" } }, "1"],
    [{ resourceFieldRef: { resource: "limits.cpu", divisor: "1m" } }, "2000"],
    [{ resourceFieldRef: { resource: "limits.memory", divisor: "1Mi" } }, "64"],
    [{ resourceFieldRef: { resource: "requests.memory" } }, "0"],
    [{ configMapKeyRef: { name: "cm", key: "empty" } }, ""],
    [{ secretKeyRef: { name: "nope", key: "k", optional: true } }, undefined],
  ])("reads %j as %j", (source, want) => expect(valueFrom(source)).toBe(want));

  test.each([
    [{ secretKeyRef: { name: "nope", key: "k" } }, 'secret "nope" not found'],
    [{ configMapKeyRef: { name: "cm", key: "bin" } }, "couldn't find key bin in ConfigMap default/cm"],
  ])("refuses %j", (source, message) => expect(() => valueFrom(source)).toThrow(message));

  test("has each Service's address, unless it is headless", () => {
    const service = (name, clusterIP) => ({
      metadata: { name },
      spec: { clusterIP, ports: [{ name: "my-sql", port: 3306 }] },
    });
    expect(
      Object.fromEntries(
        serviceVariables([service("main-db", "10.96.0.5"), service("peers", "None")], routedNetwork),
      ),
    ).toEqual({
      MAIN_DB_SERVICE_HOST: "10.96.0.5",
      MAIN_DB_SERVICE_PORT: "3306",
      MAIN_DB_SERVICE_PORT_MY_SQL: "3306",
      MAIN_DB_PORT: "tcp://10.96.0.5:3306",
      MAIN_DB_PORT_3306_TCP: "tcp://10.96.0.5:3306",
      MAIN_DB_PORT_3306_TCP_PROTO: "tcp",
      MAIN_DB_PORT_3306_TCP_PORT: "3306",
      MAIN_DB_PORT_3306_TCP_ADDR: "10.96.0.5",
    });
  });
});

describe("a volume", () => {
  const files = (source) =>
    filesOf({ name: "v", ...source }, downwardApi, config)?.map(
      ({ path, mode, content }) => `${path} ${mode.toString(8)} ${content}`,
    );
  const sources = [
    { secret: { name: "s" } },
    { serviceAccountToken: { path: "token" } },
    { downwardAPI: { items: [{ path: "ns", fieldRef: { fieldPath: "metadata.namespace" } }] } },
  ];

  test.each([
    [{ emptyDir: {} }, undefined],
    [{ configMap: { name: "cm" } }, ["a 644 1", "empty 644 ", "bin 644 raw"]],
    [
      { secret: { secretName: "s", items: [{ key: "password", path: "db/p", mode: 0o400 }] } },
      ["db/p 400 hunter2"],
    ],
    [{ configMap: { name: "nope", optional: true, items: [{ key: "k", path: "k" }] } }, []],
    [
      { projected: { defaultMode: 0o440, sources } },
      ["password 440 hunter2", "token 440 a-token", "ns 440 default"],
    ],
  ])("%j has its files", (source, want) => expect(files(source)).toEqual(want));

  test.each([
    [
      { configMap: { name: "cm", items: [{ key: "k", path: "k" }] } },
      "configmap references non-existent config key: k",
    ],
    [{ nfs: {} }, "kubedrill does not support nfs volumes"],
    [
      { projected: { sources: [{ podCertificate: {} }] } },
      "kubedrill does not support podCertificate projections",
    ],
  ])("%j is refused", (source, message) => expect(() => files(source)).toThrow(message));
});

describe("a container's spec", () => {
  const specOf = (fields) =>
    containerSpecOf(
      pod,
      { ...app, ...fields },
      0,
      new Map([
        ["DIR", "logs"],
        ["UP", ".."],
      ]),
    );
  const mounting = (subPathExpr) => specOf({ volumeMounts: [{ name: "v", mountPath: "/v", subPathExpr }] });

  test("keeps declared ports apart from probed ones", () => {
    const { ports, probedPorts } = specOf({
      ports: [
        { name: "web", containerPort: 443 },
        { containerPort: 443, protocol: "UDP" },
      ],
      startupProbe: { httpGet: { port: "web", scheme: "HTTPS" } },
      readinessProbe: { tcpSocket: { port: 443 } },
      livenessProbe: { grpc: { port: 9000 } },
    });
    expect(ports.map(({ number, protocol }) => `${number} ${PortProtocol[protocol]}`)).toEqual([
      "443 TCP",
      "443 UDP",
    ]);
    expect(probedPorts).toEqual([443, 9000]);
  });

  test("has variables expanded, but no subPath that leaves its volume", () => {
    expect(specOf({ args: ["--in=$(DIR)"] }).args).toEqual(["--in=logs"]);
    expect(mounting("$(DIR)/a").mounts[0].subPath).toBe("logs/a");
    expect(() => mounting("$(UP)/a")).toThrow("must not contain '..'");
    expect(() => mounting("$(NONE)")).toThrow("missing value for NONE");
  });
});

describe("resolv.conf", () => {
  const SEARCH = "search default.svc.cluster.local svc.cluster.local cluster.local";
  const dnsConfig = {
    nameservers: ["192.0.2.1"],
    searches: ["a.test"],
    options: [{ name: "ndots", value: "2" }, { name: "edns0" }],
  };

  test.each([
    [{}, `${SEARCH}\nnameserver 10.96.0.10\noptions ndots:5\n`],
    [{ dnsConfig }, `${SEARCH} a.test\nnameserver 10.96.0.10\nnameserver 192.0.2.1\noptions ndots:2 edns0\n`],
    [{ dnsConfig, dnsPolicy: "None" }, "search a.test\nnameserver 192.0.2.1\noptions ndots:2 edns0\n"],
    [{ hostNetwork: true }, ""],
  ])("for %j", (spec, want) => expect(sandboxSpecOf(aPod("web", { spec })).resolvConf).toBe(want));
});

test("a full name becomes the hostname only if it fits the kernel's 64 characters", () => {
  const named = (subdomain) => sandboxSpecOf(aPod("web", { spec: { subdomain, setHostnameAsFQDN: true } }));
  expect(named("a".repeat(34)).hostname).toHaveLength(64);
  expect(() => named("a".repeat(35))).toThrow("too long (64 characters is the max, 65 characters requested)");
});

describe("an image name", () => {
  test.each([
    "nginx",
    "localhost:5000/a/b_c:V1.2",
    "Registry.Example/app",
    `a.io/app:1@sha256:${"a".repeat(64)}`,
  ])("%s is valid", (image) => expect(imageNameProblem(image)).toBeUndefined());

  test.each([
    ["Bad:Name:x", "invalid reference format: repository name (library/Bad) must be lowercase"],
    ["app:", "invalid reference format"],
    ["https://a.io/app", "invalid reference format"],
    ["app@sha256:<digest>", "invalid reference format"],
    [`app@sha256:${"a".repeat(40)}`, "invalid checksum digest length"],
  ])("%s is not", (image, problem) => {
    expect(imageNameProblem(image)).toBe(
      `Failed to apply default image tag "${image}": couldn't parse image name "${image}": ${problem}`,
    );
  });
});
