import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { controlledBy } from "#kube/meta";
import { aNode, aPod, CREATED_AT, storedObject } from "#kube/objects.fixtures";
import { NODE_SHUTDOWN } from "#kube/well-known";
import { SANDBOX_FAILURE } from "#protocol/messages/start-errors";
import { holderIdentityOf } from "#protocol/names/component-names";
import { diagnose, diagnoseAll } from "./diagnose.ts";
import { SOURCES } from "./snapshot.ts";
import { formatDiagnosis } from "./format.ts";

const nowMs = Date.parse(CREATED_AT) + 3_600_000;
const ago = (seconds) => new Date(nowMs - seconds * 1000).toISOString();
const labels = { app: "web" };
const app = {
  name: "app",
  image: "app:1",
  readinessProbe: { httpGet: { port: 80 } },
  resources: { limits: { cpu: "100m" } },
};
const templateOf = (image) => ({ metadata: { labels }, spec: { containers: [{ ...app, image }] } });
const ownedBy = (owner) => ({ ownerReferences: [controlledBy(owner)] });
const seen = { observedGeneration: 1 };

const web = (spec = {}, status = {}) =>
  storedObject(SOURCES.deployments, "web", {
    spec: { replicas: 1, template: templateOf("app:1"), ...spec },
    status: { ...seen, ...status },
  });
const aSet = (name, image, replicas = 1) =>
  storedObject(SOURCES.replicaSets, name, {
    metadata: ownedBy(web()),
    spec: { replicas, template: templateOf(image) },
    status: seen,
  });
const [current, old] = [aSet("web-new", "app:1"), aSet("web-old", "app:0")];

function running(
  name,
  { owner = current, ready = true, forSeconds = 100, status = {}, metadata = {}, spec = {} } = {},
) {
  return aPod(name, {
    metadata: { labels, ...ownedBy(owner), ...metadata },
    spec: { nodeName: "n1", containers: [app], ...spec },
    status: {
      phase: "Running",
      conditions: [{ type: "Ready", status: ready ? "True" : "False", lastTransitionTime: ago(forSeconds) }],
      containerStatuses: [
        {
          name: "app",
          ready,
          restartCount: 0,
          state: { running: { startedAt: ago(forSeconds) } },
          ...status,
        },
      ],
    },
  });
}
const unplaced = (message) =>
  aPod("a", {
    metadata: { labels, ...ownedBy(current) },
    status: { conditions: [{ type: "PodScheduled", status: "False", message }] },
  });
const eventOf = (name, reason, message, seconds = 1) => ({
  metadata: { creationTimestamp: ago(seconds) },
  lastTimestamp: ago(seconds),
  reason,
  message,
  involvedObject: { uid: `uid-${name}`, fieldPath: "spec.containers{app}" },
});
const exited = (exitCode, reason, seconds = 5) => ({
  terminated: { exitCode, reason, startedAt: ago(seconds + 10), finishedAt: ago(seconds) },
});
const failedStart = (message) => ({ terminated: { ...exited(128, "StartError").terminated, message } });
const backingOff = (lastState) =>
  running("a", {
    ready: false,
    status: { restartCount: 3, state: { waiting: { reason: "CrashLoopBackOff" } }, lastState },
  });
const replicas = (group, ...states) =>
  states.map((state, at) => ({ name: `${group}/${at + 1}`, state, leader: at === 0 }));
const untried = aPod("a", { metadata: { labels, ...ownedBy(current) } });
const lease = (name, holderIdentity, renewedSecondsAgo = 2) => ({
  metadata: { name },
  spec: { holderIdentity, renewTime: ago(renewedSecondsAgo), leaseDurationSeconds: 15 },
});
const anHpa = (...conditions) =>
  storedObject(SOURCES.autoscalers, "web", {
    spec: { scaleTargetRef: { kind: "Deployment", name: "web" }, maxReplicas: 4 },
    status: { conditions: [{ type: "AbleToScale", status: "True" }, ...conditions] },
  });
const stabilized = (reason, desiredReplicas) => ({
  ...anHpa(),
  status: { desiredReplicas, conditions: [{ type: "AbleToScale", status: "True", reason }] },
});
function unsampled(ageSeconds) {
  const hpa = anHpa({ type: "ScalingActive", status: "False", message: "did not receive metrics" });
  return { ...hpa, metadata: { ...hpa.metadata, creationTimestamp: ago(ageSeconds) } };
}
const selecting = (name, value) =>
  storedObject(SOURCES.services, name, { spec: { selector: { app: value } } });
const budget = storedObject(SOURCES.budgets, "web", {
  spec: { minAvailable: 1, selector: { matchLabels: labels } },
  status: { ...seen, disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1 },
});
const cordoned = aNode("n1", { spec: { unschedulable: true } });
const timeOut = eventOf("a", "Unhealthy", "Readiness probe failed: context deadline exceeded");
const throttled = { podUid: "uid-a", name: "app", cpuPeriods: 100, throttledPeriods: 80 };

const snapshotOf = (parts) => ({
  nowMs,
  deployments: [web()],
  replicaSets: [current],
  pods: [running("a")],
  nodes: [aNode("n1")],
  ...parts,
});
const about = (kind, name, parts) =>
  diagnose(snapshotOf(parts), { kind, name, namespace: kind === "Node" ? undefined : "default" });

function expectDiagnosis(diagnosis, state, causes, words) {
  expect([diagnosis.state, diagnosis.findings.map(({ cause }) => cause)]).toEqual([state, causes]);
  expect(formatDiagnosis(diagnosis)).toMatch(words);
}

describe("a Deployment", () => {
  test.for([
    ["that is whole", {}, "fine", [], /^Nothing is stuck/],
    [
      "that is whole, with dead controllers",
      { components: replicas("controllers", "killed", "killed") },
      "fine",
      ["component-down"],
      /start controllers/,
    ],
    [
      "short of a pod, with paused controllers",
      { pods: [], components: replicas("controllers", "paused", "paused") },
      "stuck",
      ["component-down"],
      /has 0 pods and wants 1.*resume controllers/s,
    ],
    [
      "short of a pod, with no leader because the disk is full",
      {
        pods: [],
        fullFolder: "/state",
        components: [
          { name: "etcd-store", state: "running" },
          ...replicas("controllers", "running", "running").map((replica) => ({ ...replica, leader: false })),
        ],
      },
      "stuck",
      ["disk-full", "rolling-out"],
      /holds \/state has no room.*Free some space/s,
    ],
    [
      "whose leader is frozen",
      { pods: [], components: replicas("controllers", "paused", "running") },
      "waiting",
      ["no-leader"],
      /standby/,
    ],
    [
      "whose pod waits for another scheduler, with kubedrill's killed",
      {
        pods: [untried],
        components: replicas("scheduler", "killed", "killed"),
        leases: [lease("kube-scheduler", "mine_1")],
      },
      "waiting",
      ["unscheduled", "other-leader"],
      /Another scheduler holds the Lease.*held by mine_1, and was renewed 2s ago/s,
    ],
    [
      "whose other scheduler has stopped renewing",
      {
        pods: [untried],
        components: replicas("scheduler", "killed", "killed"),
        leases: [lease("kube-scheduler", "mine_1", 16)],
      },
      "stuck",
      ["component-down"],
      /start scheduler/,
    ],
    [
      "whose killed scheduler still has the Lease",
      {
        pods: [untried],
        components: replicas("scheduler", "killed", "killed"),
        leases: [lease("kube-scheduler", holderIdentityOf("scheduler/1", randomUUID()))],
      },
      "stuck",
      ["component-down"],
      /start scheduler/,
    ],
    [
      "whose pod another scheduler refused by name",
      {
        pods: [{ ...unplaced("1 Too many pods."), spec: { ...untried.spec, schedulerName: "mine" } }],
        components: replicas("scheduler", "killed", "killed"),
      },
      "stuck",
      ["no-fitting-node"],
      /Too many pods/,
    ],
    [
      "under another controller manager, with kubedrill's on standby and its hpa killed",
      {
        autoscalers: [anHpa()],
        components: [{ name: "controllers/1", state: "running" }, ...replicas("hpa", "killed")],
        leases: [lease("kube-controller-manager", "mine_1")],
      },
      "fine",
      ["other-leader", "other-leader"],
      /Another controller manager holds.*only if the other controller manager runs them/s,
    ],
    [
      "behind a delayed API server",
      { components: [{ name: "api-server", state: "running", impairments: ["delay 2s"] }] },
      "fine",
      ["component-impaired"],
      /api-server is delayed.*heal api-server/s,
    ],
    [
      "with a pod in its first seconds",
      { pods: [running("a", { ready: false, forSeconds: 2 })] },
      "waiting",
      ["starting"],
      /is starting/,
    ],
    [
      "with a probe that fails within its allowance",
      { pods: [running("a", { ready: false, forSeconds: 9 })], events: [timeOut] },
      "waiting",
      ["failing-probe"],
      /may still be starting/,
    ],
    [
      "with a throttled probe",
      { pods: [running("a", { ready: false })], events: [timeOut], readings: [throttled] },
      "stuck",
      ["failing-probe"],
      /while throttled.*100m throttled it in 80%.*limits\.cpu/s,
    ],
    [
      "killed by liveness",
      {
        pods: [backingOff(exited(137, "Error"))],
        events: [eventOf("a", "Killing", "Container app failed liveness probe", 6)],
      },
      "stuck",
      ["failing-probe"],
      /liveness probe, and is killed/,
    ],
    [
      "that was running when its node went down",
      { pods: [backingOff(exited(255, "Unknown"))] },
      "waiting",
      ["lost-node"],
      /^(?!.*(stand-in|crash loop)).*its node, or the node's container runtime, went down/s,
    ],
    [
      "whose sandbox cannot be set up",
      { pods: [backingOff(failedStart(`${SANDBOX_FAILURE}: mount: unknown filesystem type`))] },
      "stuck",
      ["sandbox"],
      /^(?!.*(stand-in|command)).*unknown filesystem type.*kubedrill doctor/s,
    ],
    [
      "whose sandbox has just failed",
      {
        pods: [
          running("a", {
            ready: false,
            status: { state: { waiting: { reason: "RunContainerError", message: SANDBOX_FAILURE } } },
          }),
        ],
      },
      "stuck",
      ["sandbox"],
      /kubedrill doctor/,
    ],
    [
      "whose command is missing",
      { pods: [backingOff(failedStart('exec: "serve": executable file not found in $PATH'))] },
      "stuck",
      ["bad-config"],
      /Correct the container's command/,
    ],
    [
      "that crashes long after a liveness kill",
      {
        pods: [backingOff(exited(1, "Error"))],
        events: [eventOf("a", "Killing", "Container app failed liveness probe", 900)],
      },
      "stuck",
      ["crash"],
      /--previous/,
    ],
    [
      "that is ready again after an OOM kill",
      { pods: [running("a", { status: { restartCount: 1, lastState: exited(137, "OOMKilled") } })] },
      "fine",
      ["oom-kill"],
      /node ran out of memory/,
    ],
    [
      "whose last exit is long past",
      { pods: [running("a", { status: { restartCount: 1, lastState: exited(1, "Error", 900) } })] },
      "fine",
      [],
      /Nothing/,
    ],
    [
      "that replaced an evicted pod",
      {
        pods: [
          running("a"),
          aPod("b", {
            metadata: ownedBy(current),
            spec: { nodeName: "n1" },
            status: { phase: "Failed", reason: "Evicted", message: "low on memory" },
          }),
        ],
      },
      "fine",
      ["evicted"],
      /requests\.memory/,
    ],
    [
      "that replaced a pod which exited with 0 as its node shut down",
      {
        pods: [
          running("a"),
          aPod("b", {
            metadata: ownedBy(current),
            spec: { nodeName: "n2" },
            status: {
              phase: "Succeeded",
              conditions: [{ type: "DisruptionTarget", status: "True", ...NODE_SHUTDOWN.terminated }],
            },
          }),
        ],
      },
      "fine",
      ["node-shutdown"],
      /ended as node n2 shut down/,
    ],
    [
      "on a node that is shutting down",
      {
        pods: [running("a", { ready: false })],
        nodes: [
          aNode("n1", {
            status: { conditions: [{ type: "Ready", status: "False", message: NODE_SHUTDOWN.notReady }] },
          }),
        ],
      },
      "waiting",
      ["node-shutdown"],
      /n1 is shutting down/,
    ],
    [
      "on a node that the API still trusts",
      { components: [{ name: "node-agent/n1", state: "running", impairments: ["partitioned"] }] },
      "stuck",
      ["lost-node"],
      /^deployment\/web is stuck: node n1 is lost \(.*still shows it Ready.*heal node\/n1/s,
    ],
    [
      "whose rollout is deadlocked",
      {
        replicaSets: [current, old],
        pods: [unplaced("1 node(s) didn't match pod anti-affinity rules."), running("b", { owner: old })],
      },
      "stuck",
      ["no-fitting-node", "rollout-stalled"],
      /stuck: no node fits the pod \(0 of 1 new pod and 1 old pod shown as ready\).*maxUnavailable to 1.*rollout undo/s,
    ],
    [
      "whose pod waits for a node that is being provisioned",
      { pods: [unplaced("1 Insufficient cpu.")], events: [eventOf("a", "TriggeredScaleUp", "pool 1->2")] },
      "waiting",
      ["no-fitting-node"],
      /being provisioned/,
    ],
    [
      "paused before its rollout",
      { deployments: [web({ paused: true })], replicaSets: [old], pods: [running("b", { owner: old })] },
      "stuck",
      ["rollout-paused"],
      /rollout resume/,
    ],
    [
      "whose quota has since let a pod in",
      {
        pods: [],
        events: [
          eventOf("web-new", "FailedCreate", "exceeded quota: q", 9),
          eventOf("web-new", "SuccessfulCreate", ""),
        ],
      },
      "waiting",
      ["rolling-out"],
      /still working on it/,
    ],
    [
      "at its HPA's most",
      {
        autoscalers: [anHpa({ type: "ScalingLimited", status: "True", reason: "TooManyReplicas" })],
        decisions: [{ namespace: "default", name: "web", current: 4, proposed: 9, desired: 4 }],
      },
      "stuck",
      ["hpa-limited"],
      /^deployment\/web is stuck: the autoscaler is limited by maxReplicas.*ask for 9/s,
    ],
    [
      "at its HPA's least",
      { autoscalers: [anHpa({ type: "ScalingLimited", status: "True", reason: "TooFewReplicas" })] },
      "fine",
      [],
      /Nothing/,
    ],
    [
      "idle at its HPA's least, inside the scale-down window",
      { autoscalers: [stabilized("ScaleDownStabilized", 1)] },
      "fine",
      [],
      /Nothing/,
    ],
    [
      "above its HPA's least, inside the scale-down window",
      { autoscalers: [stabilized("ScaleDownStabilized", 2)] },
      "fine",
      ["hpa-limited"],
      /scaleDown stabilization window/,
    ],
    ["with a new HPA that has no usage yet", { autoscalers: [unsampled(20)] }, "fine", [], /Nothing/],
    [
      "with an HPA that has long had no usage",
      { autoscalers: [unsampled(600)] },
      "fine",
      ["hpa-blind"],
      /no usage/,
    ],
    [
      "that is ready again after several crashes",
      { pods: [running("a", { status: { restartCount: 3, lastState: exited(1, "Error", 100) } })] },
      "fine",
      ["crash"],
      /^(?!.*crash loop).*was restarted after an exit with code 1.*3 restarts/s,
    ],
    [
      "that is ready again after a liveness kill",
      {
        pods: [running("a", { status: { restartCount: 1, lastState: exited(137, "Error", 100) } })],
        events: [eventOf("a", "Killing", "Container app failed liveness probe", 101)],
      },
      "fine",
      ["failing-probe"],
      /! Container app was restarted after failing its liveness probe\n/,
    ],
    [
      "that turned unready long after its crashes",
      {
        pods: [
          running("a", {
            ready: false,
            forSeconds: 5,
            status: {
              restartCount: 3,
              state: { running: { startedAt: ago(300) } },
              lastState: exited(1, "Error", 300),
            },
          }),
        ],
      },
      "stuck",
      ["failing-probe", "crash"],
      /✗ Container app fails its readiness probe.*! Container app was restarted/s,
    ],
    [
      "with a hung pod that is still ready",
      { readings: [{ podUid: "uid-a", name: "app", injected: ["hang"] }] },
      "stuck",
      ["hang"],
      /^deployment\/web is stuck: container app hangs \(1 of 1 pod shown as ready\).*inject pod\/a clear`.*Add a livenessProbe/s,
    ],
    [
      "with a stand-in past its hangAfter",
      {
        readings: [
          { podUid: "uid-a", name: "app", profile: { hangAfter: "30s" }, startedAtMs: 0, atMs: 40_000 },
        ],
      },
      "stuck",
      ["hang"],
      /hangAfter: 30s/,
    ],
    [
      "with a stand-in before its hangAfter",
      {
        readings: [
          { podUid: "uid-a", name: "app", profile: { hangAfter: "30s" }, startedAtMs: 0, atMs: 9000 },
        ],
      },
      "fine",
      [],
      /Nothing/,
    ],
    [
      "with a pod that was made slow",
      { readings: [{ podUid: "uid-a", name: "app", injected: ["slow"] }] },
      "fine",
      ["injected-fault"],
      /answers slowly/,
    ],
    [
      "with a ready pod whose probe has just failed",
      { events: [timeOut] },
      "fine",
      ["failing-probe"],
      /is still ready.*hangs/s,
    ],
    [
      "whose probe has passed since it failed",
      { events: [eventOf("a", "Unhealthy", timeOut.message, 20)] },
      "fine",
      [],
      /Nothing/,
    ],
    [
      "whose probe failed only while it started",
      { pods: [running("a", { forSeconds: 1 })], events: [timeOut] },
      "fine",
      [],
      /Nothing/,
    ],
    [
      "whose Service has a misspelt selector",
      { services: [selecting("front", "wbe"), selecting("db", "db"), selecting("web", "web")] },
      "fine",
      ["selects-nothing"],
      /Service front selects no pod.*app=wbe.*app=web/s,
    ],
    [
      "whose namesake Service selects other pods",
      {
        services: [selecting("web", "green")],
        pods: [running("a"), aPod("b", { metadata: { labels: { app: "green" } } })],
      },
      "fine",
      [],
      /Nothing/,
    ],
    ["with a tight budget", { budgets: [budget] }, "fine", ["budget"], /maxUnavailable: 1/],
    [
      "with a tight budget, in a drain",
      { budgets: [budget], nodes: [cordoned] },
      "stuck",
      ["budget"],
      /cordoned node: a \(n1\)/,
    ],
  ])("%s", ([, parts, ...wanted]) => expectDiagnosis(about("Deployment", "web", parts), ...wanted));

  test("reports a finding that many pods share once", () => {
    const status = { state: { waiting: { reason: "ErrImagePull", message: "not found" } } };
    const pods = ["a", "b", "c"].map((name) => running(name, { ready: false, status }));
    expect(about("Deployment", "web", { deployments: [web({ replicas: 3 })], pods }).findings).toMatchObject([
      {
        cause: "bad-image",
        path: ["replicaset/web-new", "pod/a", "container/app"],
        alike: ["pod/b", "pod/c"],
      },
    ]);
  });
});

describe("other kinds", () => {
  const db = storedObject(SOURCES.statefulSets, "db", {
    spec: { replicas: 1, template: templateOf("db") },
    status: { ...seen, updateRevision: "new" },
  });
  const dbPod = (revision, { metadata, ...more }) =>
    running("db-0", {
      owner: db,
      ready: false,
      metadata: { labels: { "controller-revision-hash": revision }, ...metadata },
      ...more,
    });
  const silent = aNode("n1", { status: { conditions: [{ type: "Ready", status: "Unknown" }] } });
  const job = storedObject(SOURCES.jobs, "once", {
    status: { failed: 1, conditions: [{ type: "Failed", status: "True", reason: "BackoffLimitExceeded" }] },
  });
  const failedPod = running("j", {
    owner: job,
    ready: false,
    spec: { restartPolicy: "Never" },
    status: { state: exited(3, "Error") },
  });
  failedPod.status.phase = "Failed";
  const agents = storedObject(SOURCES.daemonSets, "agent", {
    spec: { template: templateOf("agent") },
    status: { ...seen, desiredNumberScheduled: 0 },
  });
  const aService = (targetPort) =>
    storedObject(SOURCES.services, "web", { spec: { selector: labels, ports: [{ port: 80, targetPort }] } });

  test.for([
    [
      "StatefulSet",
      "db",
      {
        statefulSets: [db],
        nodes: [silent],
        pods: [dbPod("new", { metadata: { deletionTimestamp: ago(9) } })],
      },
      "stuck",
      ["lost-node"],
      /no replacement.*--force/,
    ],
    [
      "StatefulSet",
      "db",
      { statefulSets: [db], pods: [dbPod("old", {})] },
      "stuck",
      ["failing-probe", "rollout-stalled"],
      /delete pod db-0/,
    ],
    [
      "Job",
      "once",
      { jobs: [job], pods: [failedPod] },
      "stuck",
      ["crash", "job-failed"],
      /exited with code 3 \(it is Failed, with 1 failed pod.*backoffLimit/s,
    ],
    ["DaemonSet", "agent", { daemonSets: [agents] }, "fine", ["selects-nothing"], /No node is eligible/],
    ["Service", "web", { services: [aService("http")] }, "stuck", ["wrong-port"], /targetPort http/],
    [
      "Service",
      "web",
      { services: [aService(80)], pods: [running("a", { ready: false })] },
      "stuck",
      ["failing-probe", "no-ready-endpoint"],
      /refused/,
    ],
    [
      "Service",
      "web",
      { services: [aService(80)], pods: [] },
      "stuck",
      ["selects-nothing"],
      /why deployment\/web/,
    ],
    ["Node", "n1", { nodes: [cordoned], budgets: [budget] }, "stuck", ["budget", "cordoned"], /uncordon n1/],
    ["Pod", "a", { unreadable: "refused" }, "unknown", ["api-unreadable"], /logs api-server/],
  ])("%# %s", ([kind, name, parts, ...wanted]) => expectDiagnosis(about(kind, name, parts), ...wanted));

  test("an object that is not there has no diagnosis", () => expect(about("Pod", "z", {})).toBeUndefined());

  test("the whole cluster is diagnosed through its topmost objects", () => {
    expect(diagnoseAll(snapshotOf({})).map(({ subject }) => subject)).toEqual(["deployment/web", "node/n1"]);
  });
});

describe("a probe on the wrong target", () => {
  const REFUSED = "dial tcp 10.244.1.2:81: connect: connection refused";
  const NO_GRPC = 'timeout: failed to connect service "10.244.1.2:81" within 1s: context deadline exceeded';
  const NOT_FOUND = "HTTP probe failed with statuscode: 404";
  const ports = [{ name: "http", containerPort: 80 }];
  const get = (port, more) => ({ httpGet: { port, ...more } });
  const podWith = (probes, options) =>
    running("a", { ...options, spec: { containers: [{ ...app, ports, ...probes }] } });
  const textOf = (readinessProbe, failure, reading) =>
    formatDiagnosis(
      about("Pod", "a", {
        pods: [podWith({ readinessProbe }, { ready: false })],
        events: [eventOf("a", "Unhealthy", `Readiness probe failed: ${failure}`)],
        readings: [{ podUid: "uid-a", name: "app", ...reading }],
      }),
    );

  test.each([
    [
      get(81),
      {},
      REFUSED,
      /port 81 of readinessProbe is not verified.*declare it in `ports` or set .*`listens`/s,
    ],
    [{ grpc: { port: 81 } }, {}, NO_GRPC, /port 81 of readinessProbe is not verified/],
    [
      get("http"),
      { listens: "8080,53/udp" },
      REFUSED,
      /port 80, which the program does not serve.*8080, 53\/udp/,
    ],
    [get(80), { listens: "80/https" }, "EOF", /speaks http to port 80, where the program serves only https/],
    [
      get(80, { path: "/redy?a" }),
      { paths: "/,/ready" },
      NOT_FOUND,
      /path \/redy, which .* not serve.*\/, \/ready/,
    ],
    [get("web"), {}, "strconv.Atoi", /names port "web".*it declares: http/],
  ])("%j on a stand-in with %j", (probe, profile, failure, words) => {
    const text = textOf(probe, failure, { program: "stand-in", profile });
    expect(text).toMatch(words);
    expect(text).not.toMatch(/timeoutSeconds|unhealthy/);
  });

  test.each([
    [81, { program: "own" }],
    [80, { program: "stand-in", profile: {} }],
    [81, { program: "stand-in", profile: { listens: "81" } }],
  ])("a refusal on port %d of %j has some other cause", (port, reading) => {
    expect(textOf(get(port), REFUSED, reading)).toContain("Check that the app listens");
  });

  test("the settings of a container that waits to restart come from its event", () => {
    const status = {
      restartCount: 3,
      state: { waiting: { reason: "CrashLoopBackOff" } },
      lastState: exited(0, "Completed"),
    };
    const pods = [podWith({ livenessProbe: get(81) }, { ready: false, status })];
    const events = [
      eventOf("a", "StandIn", "kubedrill's stand-in takes its place, with listens=80"),
      eventOf("a", "Unhealthy", `Liveness probe failed: ${REFUSED}`),
      eventOf("a", "Killing", "Container app failed liveness probe, will be restarted"),
    ];
    expectDiagnosis(about("Pod", "a", { pods, events }), "stuck", ["failing-probe"], /it listens on: 80/);
  });

  test("a liveness probe with an unknown port name is a warning on a ready pod", () => {
    const pods = [podWith({ livenessProbe: get("web") })];
    expectDiagnosis(about("Pod", "a", { pods }), "fine", ["wrong-port"], /never runs.*names port "web"/s);
  });
});
