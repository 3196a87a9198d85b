// Containers that end wait a few seconds first: a kubelet relists once a second, and could miss a shorter life.
import { conditionOf, IDLE, isFinished, isReady } from "../../support/objects.ts";
import { group } from "../harness/run-scenario.ts";
import { configMap, pod, requesting, running, service, shell } from "./objects.ts";

const PODS = { follow: ["pods"], runsPods: true };
const app = (s) => s.get("pods", "app");
const status = (s) => app(s)?.status.containerStatuses?.[0];
const script = (text, more) => ({ command: ["sh", "-c", text], ...more });
const exec = (text, timing) => ({
  exec: { command: ["sh", "-c", text] },
  periodSeconds: 2,
  timeoutSeconds: 10,
  ...timing,
});
const NEVER = { restartPolicy: "Never" };
const SERVE = `mkdir /tmp/www; echo ok >/tmp/www/index.html; httpd -p 8080 -h /tmp/www; ${IDLE}`;
const IGNORE_SIGTERM = "trap '' TERM; sleep 600";

const start = (s, container, spec) => s.create(pod("app", running(container, spec)));
const hasEnded = (s) => app(s) && isFinished(app(s));

const ends = (container, spec) => async (s) => {
  await start(s, container, { ...NEVER, ...spec });
  await s.until(() => hasEnded(s));
  await s.until(() => conditionOf(app(s), "PodReadyToStartContainers")?.status === "False");
  await s.snapshot();
};

const waits = (reason, container, spec) => async (s) => {
  await start(s, container, spec);
  await s.until(() => status(s)?.state.waiting?.reason === reason);
  await s.snapshot();
};

const isDeleted = (container, grace) => async (s) => {
  await start(s, container, { terminationGracePeriodSeconds: grace });
  await s.untilReady(1);
  await s.snapshot();
  await s.remove("pods", "app");
  await s.time("going", () => !app(s), 2);
};

const failsLiveness = (probe) =>
  ends(
    script(SERVE, {
      livenessProbe: { initialDelaySeconds: 5, periodSeconds: 2, timeoutSeconds: 5, ...probe },
    }),
  );

export default [
  ...group(PODS, {
    "a container succeeds": ends(script("sleep 5")),
    "a container fails with its message": ends(
      script("sleep 5; printf broken >/dev/termination-log; exit 3"),
    ),
    "the log stands in for the message": ends(
      script("echo last words; sleep 5; exit 1", { terminationMessagePolicy: "FallbackToLogsOnError" }),
    ),
    "passing the memory limit is an OOM kill": ends(
      script(
        "sleep 5; exec dd if=/dev/zero of=/dev/null bs=96M count=400",
        requesting(undefined, { memory: "48Mi" }),
      ),
    ),
    "variables come from fields, maps and each other": async (s) => {
      await s.create(configMap("settings"));
      const env = [
        { name: "POD", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
        { name: "CPU", valueFrom: { resourceFieldRef: { resource: "requests.cpu", divisor: "1m" } } },
        { name: "BOTH", value: "$(POD)/$(X_a)/$(ABSENT)/$$(POD)" },
      ];
      const envFrom = [{ prefix: "X_", configMapRef: { name: "settings" } }];
      const text = 'sleep 5; printf "$BOTH $CPU" >/dev/termination-log';
      await ends(script(text, { env, envFrom, ...requesting({ cpu: "15m" }) }))(s);
    },
    "a failed init container fails the pod": ends(
      {},
      { initContainers: [shell("sleep 5; exit 2", { name: "init" })] },
    ),
    "a sidecar stops after the main container": ends(script("sleep 6"), {
      initContainers: [shell(IDLE, { name: "sidecar", restartPolicy: "Always" })],
    }),
    async "init containers run in order"(s) {
      await start(s, {}, { initContainers: ["one", "two"].map((name) => shell("sleep 3", { name })) });
      await s.untilReady(1);
      await s.snapshot();
    },
    "a missing ConfigMap keeps a container waiting": waits("CreateContainerConfigError", {
      envFrom: [{ configMapRef: { name: "absent" } }],
    }),
    "a malformed image name": waits("InvalidImageName", { image: "Not/Valid:1" }),
    async "a missing Secret keeps a volume from mounting"(s) {
      const volumes = [{ name: "keys", secret: { secretName: "absent" } }];
      await start(s, { volumeMounts: [{ name: "keys", mountPath: "/keys" }] }, { volumes });
      await s.untilEvent("FailedMount");
      await s.snapshot();
    },
    async "a readiness gate holds a running pod"(s) {
      await start(s, {}, { readinessGates: [{ conditionType: "example.com/open" }] });
      await s.untilCondition("pods", "app", "ContainersReady");
      await s.snapshot();
      const conditions = [{ type: "example.com/open", status: "True" }];
      await s.patch("pods", "app/status", { status: { conditions } }, { type: "strategic" });
      await s.untilReady(1);
      await s.snapshot();
    },
    async "a new image restarts the container"(s) {
      await start(s);
      await s.untilReady(1);
      await s.snapshot();
      const containers = [{ name: "app", image: "busybox:1.37" }];
      await s.patch("pods", "app", { spec: { containers } }, { type: "strategic" });
      await s.until(() => status(s)?.restartCount === 1 && isReady(app(s)));
      await s.snapshot();
    },
  }),
  ...group(
    { ...PODS, timers: "workload" },
    {
      "an exec liveness probe fails": failsLiveness({
        exec: { command: ["sh", "-c", "echo unwell; exit 1"] },
      }),
      "an HTTP liveness probe gets 404": failsLiveness({ httpGet: { path: "/absent", port: 8080 } }),
      "an HTTP liveness probe is refused": failsLiveness({ httpGet: { port: 8081 } }),
      "a TCP liveness probe is refused": failsLiveness({ tcpSocket: { port: 8081 } }),
      "a startup probe fails, and holds liveness back": ends({
        startupProbe: exec("exit 1", { initialDelaySeconds: 3 }),
        livenessProbe: exec("echo too early; exit 1", { failureThreshold: 1 }),
      }),
      async "readiness is lost and regained"(s) {
        const text = `sleep 10; touch /tmp/down; sleep 12; rm /tmp/down; ${IDLE}`;
        await start(
          s,
          script(text, { readinessProbe: exec("test ! -e /tmp/down", { failureThreshold: 2 }) }),
        );
        await s.untilReady(1);
        await s.untilReady(0);
        await s.time("being unready", () => isReady(app(s)), 2);
        await s.snapshot();
      },
      async "a readiness probe times out"(s) {
        await start(s, { readinessProbe: exec("sleep 4", { timeoutSeconds: 1, periodSeconds: 5 }) });
        await s.untilEvent("Unhealthy");
        await s.snapshot();
      },
      "a pod passes its deadline": ends({}, { activeDeadlineSeconds: 15 }),
      "a pod that heeds SIGTERM goes at once": isDeleted({}, 30),
      "a pod that ignores SIGTERM is killed after its grace": isDeleted(script(IGNORE_SIGTERM), 10),
      "a preStop sleep comes before SIGTERM": isDeleted(
        { lifecycle: { preStop: { sleep: { seconds: 8 } } } },
        30,
      ),
      "a preStop hook that overruns is cut short": isDeleted(
        script(IGNORE_SIGTERM, { lifecycle: { preStop: { exec: { command: ["sleep", "60"] } } } }),
        8,
      ),
    },
  ),
  ...group(
    { ...PODS, timers: "cluster" },
    {
      async "a crashing container restarts at once, then backs off"(s) {
        const text = `echo >>/state/runs; [ $(wc -l </state/runs) -gt 2 ] || { sleep 5; exit 1; }; ${IDLE}`;
        const volumeMounts = [{ name: "state", mountPath: "/state" }];
        await start(s, script(text, { volumeMounts }), { volumes: [{ name: "state", emptyDir: {} }] });
        await s.until(() => status(s)?.restartCount === 1);
        await s.time("a life and the first back-off", () => status(s)?.restartCount === 2, 6);
        await s.untilReady(1);
        await s.snapshot();
      },
    },
  ),
  ...group(
    { follow: ["pods", "endpointSlices"], trace: [], runsPods: true, timers: "workload" },
    {
      async "a terminating endpoint serves but is not ready"(s) {
        await s.create(service());
        await start(s, script(IGNORE_SIGTERM), { terminationGracePeriodSeconds: 12 });
        await s.untilReady(1);
        await s.snapshot("endpointSlices");
        await s.remove("pods", "app");
        await s.snapshot("endpointSlices");
      },
    },
  ),
];
