import { describe, expect, test } from "vitest";
import { capabilitiesOf } from "#protocol/settings/isolation";
import { aService, aWorkload, mounting } from "../check.fixtures.ts";
import { judgeEmptyService } from "./selectors.ts";
import { missingCapabilityReason, startReason, unverifiedPortsOf } from "./untested-reasons.ts";

const object = (kind, name, body) => ({ kind, metadata: { name, namespace: "default" }, ...body });

const environmentOf = ({ objects = [], custom = [], workloads = [], cluster = {} } = {}) => ({
  plan: {
    cluster,
    manifests: objects.map((each) => ({ resource: { kind: each.kind }, object: each })),
    notTried: custom.map((each) => ({ object: each })),
  },
  workloads: new Map(workloads.map((workload) => [workload.id, workload])),
  nodes: [{ metadata: { labels: { "kubernetes.io/os": "linux", "kubernetes.io/hostname": "node-1" } } }],
  classes: [{ metadata: { name: "standard" }, provisioner: "folder.kubedrill.dev" }],
});

const stuckOn = (...causes) => ({
  findings: causes.map(([cause, evidence = ""]) => ({
    cause,
    severity: "stuck",
    summary: "",
    evidence: [evidence],
  })),
});
const NO_SECRET = ["bad-config", 'secret "db-app" not found'];
const mayDo = (verb, resource) => [
  object("Role", "operator", { rules: [{ resources: [resource], verbs: [verb] }] }),
  object("RoleBinding", "operator", {
    roleRef: { kind: "Role", name: "operator" },
    subjects: [{ kind: "ServiceAccount", name: "operator" }],
  }),
];
const operator = (container) =>
  aWorkload({ name: "operator", container, podSpec: { serviceAccountName: "operator" } });
const claimOf = (storageClassName) => ({ claims: [{ metadata: {}, spec: { storageClassName } }] });
const CALLS_DB = { container: { image: "busybox", env: [{ name: "DB_HOST", value: "db" }] } };
const withDatabase = (image) => ({
  objects: [aService([], {}, { name: "db" })],
  workloads: [aWorkload({ name: "db", container: { image } })],
});

describe("a workload that does not start", () => {
  test.each([
    [
      "a Secret that a custom object names",
      {},
      NO_SECRET,
      { custom: [object("Certificate", "tls", { spec: { secretName: "db-app" } })] },
      /operator of Certificate tls/,
    ],
    [
      "a Secret that is named after a custom object",
      {},
      NO_SECRET,
      { custom: [object("Cluster", "db")] },
      /operator of Cluster db/,
    ],
    [
      "a Secret that a stand-in may create",
      {},
      NO_SECRET,
      { objects: mayDo("create", "secrets"), workloads: [operator()] },
      /deployment\/operator, where a stand-in runs/,
    ],
    ["a class that only the user's cluster has", claimOf("gp3"), ["unbound-claim"], {}, /StorageClass gp3/],
    [
      "a label that only the user's nodes have",
      { podSpec: { nodeSelector: { pool: "gpu" } } },
      ["no-fitting-node"],
      {},
      /pool=gpu.*-f/,
    ],
    [
      "a database that is a stand-in",
      CALLS_DB,
      ["crash"],
      withDatabase("postgres"),
      /calls Service db, where a stand-in answers/,
    ],
    ["a sandbox", {}, ["sandbox"], {}, /kubedrill doctor/],
    [
      "a command that needs namespaces",
      {},
      ["bad-config", "start the cluster with --allow-host-commands"],
      {},
      /allowHostCommands/,
    ],
  ])("is untested for want of %s", (_, workload, cause, environment, reason) => {
    expect(startReason(environmentOf(environment), aWorkload(workload), stuckOn(cause))).toMatch(reason);
  });

  test.each([
    ["a Secret that nothing would make", {}, [NO_SECRET], { custom: [object("ServiceMonitor", "web")] }],
    [
      "a Secret that a stand-in may only read",
      {},
      [NO_SECRET],
      { objects: mayDo("get", "secrets"), workloads: [operator()] },
    ],
    [
      "a Secret that a real program did not create",
      {},
      [NO_SECRET],
      { objects: mayDo("create", "secrets"), workloads: [operator({ image: "busybox" })] },
    ],
    [
      "a Secret that is misspelt",
      {},
      [NO_SECRET],
      { objects: [object("Secret", "db-apps")], custom: [object("Cluster", "db")] },
    ],
    [
      "an image, neighbours an operator's Secret",
      {},
      [NO_SECRET, ["bad-image"]],
      { custom: [object("Cluster", "db")] },
    ],
    ["a class that is misspelt", claimOf("standrad"), [["unbound-claim"]], {}],
    [
      "a label that is misspelt",
      { podSpec: { nodeSelector: { "kubernetes.io/os": "linx" } } },
      [["no-fitting-node"]],
      {},
    ],
    [
      "a label that the described nodes lack",
      { podSpec: { nodeSelector: { pool: "gpu" } } },
      [["no-fitting-node"]],
      { cluster: { nodes: [{}] } },
    ],
    ["a database that really runs", CALLS_DB, [["crash"]], withDatabase("busybox")],
  ])("fails for want of %s", (_, workload, causes, environment) => {
    expect(startReason(environmentOf(environment), aWorkload(workload), stuckOn(...causes))).toBeUndefined();
  });
});

test.each([
  ["a volume", mounting("/config", { configMap: {} }), /mounts volume v/],
  ["DNS", CALLS_DB, /finds Service db by DNS/],
  ["neither", { container: { env: [{ name: "KUBEDRILL_REQUEST_NEEDS", value: "db:5432" }] } }, /^undefined$/],
])("without namespaces, a workload that relies on %s", (_, workload, reason) => {
  expect(
    String(
      missingCapabilityReason(
        environmentOf(withDatabase("postgres")),
        aWorkload(workload),
        capabilitiesOf({ isolation: "none" }),
      ),
    ),
  ).toMatch(reason);
});

test.each([
  ["is declared", { ports: [{ containerPort: 8081 }] }, []],
  [
    "is not among those declared",
    { ports: [{ containerPort: 8080 }] },
    [{ isClosed: true, isServed: false }],
  ],
  ["is in a container that declares none", {}, [{ isClosed: false, isServed: false }]],
  ["is a real program's", { image: "busybox" }, []],
  ["is of a stand-in whose ports are described", { env: [{ name: "KUBEDRILL_LISTENS", value: "8080" }] }, []],
])("a probed port that %s", (_, container, wanted) => {
  const workload = aWorkload({ container: { readinessProbe: { tcpSocket: { port: 8081 } }, ...container } });
  expect(unverifiedPortsOf(environmentOf(), workload)).toMatchObject(wanted);
});

describe("a Service that selects nothing", () => {
  const judged = (selector, environment) =>
    judgeEmptyService(
      environmentOf(environment),
      aService([], { selector }, { name: "front" }),
      "service/front",
    );

  test("fails, with the selector of the workload that it was meant for", () => {
    const { assertions } = judged(
      { app: "wbe", tier: "front" },
      { workloads: [aWorkload({ name: "mail" }), aWorkload()] },
    );
    expect(assertions).toMatchObject([
      {
        holds: false,
        advice: [{ patches: [{ patch: { spec: { selector: { app: "web", tier: null } } } }] }],
      },
    ]);
  });

  test("is untested if an operator would make its pods, or a stand-in would label them", () => {
    const rollout = object("Rollout", "canary", {
      spec: { template: { metadata: { labels: { app: "shop" } } } },
    });
    expect(judged({ app: "shop" }, { custom: [rollout] }).untested).toContain("Rollout canary");
    const labelling = { workloads: [operator()], objects: mayDo("patch", "pods") };
    expect(judged({ app: "operator", role: "primary" }, labelling).untested).toContain(
      "may set on its own pods",
    );
  });

  test("still fails beside an object that only watches those pods", () => {
    expect(judged({ app: "shop" }, { custom: [object("ServiceMonitor", "shop")] }).assertions).toMatchObject([
      { holds: false },
    ]);
  });
});
