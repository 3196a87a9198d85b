// What a container may use and what it can see of that, and when its volumes change. Each container reports what it
// found in its termination message. It waits a few seconds first, since a kubelet could miss a shorter life.
import { conditionOf, IDLE, isFinished } from "../../support/objects.ts";
import { group } from "../harness/run-scenario.ts";
import { configMap, pod, requesting, running, shell } from "./objects.ts";

const PODS = { follow: ["pods"], runsPods: true };
const app = (s) => s.get("pods", "app");
const hasEnded = (s) => app(s) && isFinished(app(s));
const script = (text, more) => ({ command: ["sh", "-c", text], ...more });
const reporting = (text, more) => script(`sleep 5; { ${text}; } >/dev/termination-log`, more);
const limitedTo = (memory) => requesting(undefined, { memory });

const volumeMounts = [{ name: "v", mountPath: "/v" }];
const inMemory = (more) => ({ volumes: [{ name: "v", emptyDir: { medium: "Memory", ...more } }] });
const fill = (file, mebibytes) => `dd if=/dev/zero of=${file} bs=1M count=${mebibytes}`;
const tryToFill = (file, mebibytes) =>
  `${fill(file, mebibytes)} 2>&1 | grep -o 'No space.*' | xargs printf '%s '`;
const sizeOf = (folder) => `printf %s $(stat -f -c '%T %b' ${folder})`;

/** Sets `memory`, `quota` and `used` from the files of cgroup v2, or else of v1. */
const READ_CGROUP = `cd /sys/fs/cgroup; if [ -e memory.max ]
  then memory=$(cat memory.max); quota=$(cat cpu.max); used=$(cat memory.current)
  else memory=$(cat memory/memory.limit_in_bytes); used=$(cat memory/memory.usage_in_bytes)
    quota="$(cat cpu/cpu.cfs_quota_us) $(cat cpu/cpu.cfs_period_us)"; fi`;

const start = (s, container, spec) =>
  s.create(pod("app", running(container, { restartPolicy: "Never", ...spec })));

async function seeItsEnd(s) {
  await s.until(() => hasEnded(s));
  await s.until(() => conditionOf(app(s), "PodReadyToStartContainers")?.status === "False");
  await s.snapshot();
}

const ends = (container, spec) => async (s) => {
  await start(s, container, spec);
  await seeItsEnd(s);
};

/** Starts a pod that ends when its volume shows a change, and makes the change once the pod is at rest. */
async function changeConfigMap(s) {
  await s.create(configMap("settings", { a: "old" }));
  const mounts = [...volumeMounts, { name: "v", mountPath: "/etc/a", subPath: "a" }];
  const wait = "until grep -q new /v/a; do sleep 0.2; done; printf subPath=%s $(cat /etc/a)";
  await start(s, script(`{ ${wait}; } >/dev/termination-log`, { volumeMounts: mounts }), {
    volumes: [{ name: "v", configMap: { name: "settings" } }],
  });
  await s.untilReady(1);
  await s.idle(5);
  await s.patch("configMaps", "settings", { data: { a: "new" } });
}

export default [
  ...group(
    { ...PODS, timers: "cluster" },
    {
      async "a changed ConfigMap waits for the kubelet's sync"(s) {
        await changeConfigMap(s);
        await s.time("the change", () => hasEnded(s), 30);
        await seeItsEnd(s);
      },
    },
  ),
  ...group(PODS, {
    async "an annotation brings a changed ConfigMap at once"(s) {
      await changeConfigMap(s);
      await s.idle(10);
      await s.snapshot();
      await s.patch("pods", "app", { metadata: { annotations: { reload: "1" } } });
      await s.time("the change", () => hasEnded(s), 3);
      await seeItsEnd(s);
    },
    "an evicted pod that exits with 0 has succeeded": ends(
      script(`sleep 5; ${fill("/tmp/a", 4)}; ${IDLE}`, requesting(undefined, { "ephemeral-storage": "1Mi" })),
    ),
    "a memory volume counts against the limit": ends(
      script(`sleep 5; exec ${fill("/v/a", 200)}`, { volumeMounts, ...limitedTo("64Mi") }),
      inMemory(),
    ),
    "a memory volume's sizeLimit fails the write": ends(
      reporting(`${tryToFill("/v/a", 20)}; ${sizeOf("/v")}`, { volumeMounts }),
      inMemory({ sizeLimit: "8Mi" }),
    ),
    "a memory volume is no larger than its pod's limit": ends(
      reporting(sizeOf("/v"), { volumeMounts, ...limitedTo("48Mi") }),
      inMemory({ sizeLimit: "1Gi" }),
    ),
    "what an init container left in memory counts against the pod": ends(
      script("sleep 5; exec dd if=/dev/zero of=/dev/null bs=40M count=200", limitedTo("64Mi")),
      {
        ...inMemory(),
        initContainers: [
          shell(`sleep 5; ${fill("/v/a", 40)}`, { name: "fill", volumeMounts, ...limitedTo("64Mi") }),
        ],
      },
    ),
    "/dev/shm holds 64 MiB": ends(reporting(`${tryToFill("/dev/shm/a", 100)}; ${sizeOf("/dev/shm")}`)),
    "/dev/shm counts against the limit": ends(
      script(`sleep 5; exec ${fill("/dev/shm/a", 60)}`, limitedTo("32Mi")),
    ),
    "a container runs 600 processes": ends(
      reporting("for i in $(seq 600); do sleep 8 & done; wait; printf done"),
    ),
    async "cgroup files show the limits and the usage, and follow a resize"(s) {
      const show = 'printf "%s, %s, %s; " "$memory" "$quota" $((used / 16777216))';
      const untilResized = `until [ "$memory" != 134217728 ] && [ "$quota" != "50000 100000" ]; do sleep 1; ${READ_CGROUP}; done`;
      const text = `${fill("/dev/shm/a", 20)}; sleep 2; { ${READ_CGROUP}; ${show}; ${untilResized}; ${show}; } >/dev/termination-log; sleep 8`;
      await start(
        s,
        script(text, requesting({ cpu: "100m", memory: "32Mi" }, { cpu: "500m", memory: "128Mi" })),
      );
      await s.untilReady(1);
      await s.idle(6);
      const resources = { limits: { cpu: "1500m", memory: "256Mi" } };
      const containers = [{ name: app(s).spec.containers[0].name, resources }];
      await s.patch("pods", "app/resize", { spec: { containers } }, { type: "strategic" });
      await seeItsEnd(s);
    },
  }),
];
