import { describe, expect, test } from "vitest";
import { useCluster } from "../support/cluster.ts";
import { conditionOf, IDLE, pod, shellContainer, webContainer } from "../support/objects.ts";
import { Space, statusOf, until } from "../support/space.ts";

const cluster = useCluster({ nodes: 1, speed: 10, images: [{ match: "shop/gone", missing: true }] });
const spaceOf = (...objects) => Space.of(cluster, ...objects);

const SHARED = { volumeMounts: [{ name: "shared", mountPath: "/shared" }] };
const volumes = [{ name: "shared", emptyDir: {} }];
const exec = (script) => ({ exec: { command: ["sh", "-c", script] } });

describe.concurrent("starting and ending", () => {
  test.each([
    ["exit 0", "Succeeded", { exitCode: 0, reason: "Completed" }],
    ["echo why >/dev/termination-log; exit 7", "Failed", { exitCode: 7, reason: "Error", message: "why\n" }],
    ["echo last words; exit 3", "Failed", { exitCode: 3, message: "last words\n" }],
  ])("`%s` with no restarts ends %s", async (script, phase, terminated) => {
    const container = shellContainer(script, { terminationMessagePolicy: "FallbackToLogsOnError" });
    const space = await spaceOf(pod("once", container, { restartPolicy: "Never" }));
    expect((await space.finished("once")).status).toMatchObject({
      phase,
      containerStatuses: [{ restartCount: 0, ready: false, state: { terminated } }],
    });
  });

  test("OnFailure restarts until it succeeds, on the same emptyDir", async () => {
    const container = shellContainer("echo run >>/shared/runs; [ $(wc -l </shared/runs) = 3 ]", SHARED);
    const space = await spaceOf(pod("retry", container, { restartPolicy: "OnFailure", volumes }));
    expect((await space.finished("retry")).status).toMatchObject({
      phase: "Succeeded",
      containerStatuses: [{ restartCount: 2, lastState: { terminated: { exitCode: 1 } } }],
    });
  });

  test("a crash loop doubles its back-off, and counts its events", async () => {
    const space = await spaceOf(pod("loop", shellContainer("echo crashing; exit 1")));
    const status = await space.container(
      "loop",
      ({ state, restartCount }) => restartCount >= 3 && state.waiting?.reason === "CrashLoopBackOff",
    );
    const wait = ["40s", "1m20s", "2m40s"][status.restartCount - 3];
    expect(status.state.waiting.message).toContain(`back-off ${wait} restarting failed container=app`);
    expect(status.lastState.terminated).toMatchObject({ exitCode: 1, reason: "Error" });
    expect(await space.log("loop", "previous=true")).toBe("crashing\n");
    await space.event("loop", "BackOff", ({ count }) => count >= 3);
    expect(await space.events("loop", "Started")).toHaveLength(1);
    await space.remove("loop");
  });

  test("init containers run in turn, and a sidecar starts before the app and ends after it", async () => {
    const step = (name, script, more) => shellContainer(script, { name, ...SHARED, ...more });
    const farewell = "cp /shared/order /dev/termination-log; exit 0";
    const initContainers = [
      step("first", "echo first >>/shared/order"),
      step("sidecar", `trap '${farewell}' TERM; echo sidecar >>/shared/order; sleep 600 & wait`, {
        restartPolicy: "Always",
        startupProbe: { ...exec("grep sidecar /shared/order"), periodSeconds: 1, failureThreshold: 60 },
      }),
      step("last", "echo last >>/shared/order"),
    ];
    const spec = { initContainers, volumes, restartPolicy: "Never", terminationGracePeriodSeconds: 30 };
    const space = await spaceOf(pod("job", step("app", "echo app >>/shared/order"), spec));
    const done = await space.pod(
      "job",
      (object) => statusOf(object, "sidecar")?.state.terminated && object.status.phase === "Succeeded",
    );
    expect(statusOf(done, "sidecar").state.terminated.message).toBe("first\nsidecar\nlast\napp\n");
  });

  test("a failed init container fails a pod that never restarts", async () => {
    const initContainers = [shellContainer("exit 2", { name: "check" })];
    const space = await spaceOf(pod("stuck", webContainer(), { initContainers, restartPolicy: "Never" }));
    const done = await space.finished("stuck");
    expect(done.status.phase).toBe("Failed");
    expect(conditionOf(done, "Initialized").status).toBe("False");
    expect(statusOf(done).state).toEqual({ waiting: { reason: "PodInitializing" } });
  });

  test("activeDeadlineSeconds fails a pod that would run on", async () => {
    const space = await spaceOf(pod("late", shellContainer(IDLE), { activeDeadlineSeconds: 2 }));
    expect((await space.finished("late")).status).toMatchObject({
      phase: "Failed",
      reason: "DeadlineExceeded",
    });
  });

  test("a readiness gate holds Ready back until its condition is set", async () => {
    const type = "example.com/registered";
    const space = await spaceOf(pod("gated", webContainer(), { readinessGates: [{ conditionType: type }] }));
    const held = await space.pod(
      "gated",
      (object) => conditionOf(object, "ContainersReady")?.status === "True",
    );
    expect(conditionOf(held, "Ready")).toMatchObject({ status: "False", reason: "ReadinessGatesNotReady" });
    const patch = JSON.stringify({ status: { conditions: [{ type, status: "True" }] } });
    await space.kubectl("patch", "pod", "gated", "--subresource=status", "-p", patch);
    await space.ready("gated");
  });
});

describe.concurrent("a container that cannot be made", () => {
  test.each([
    [{ image: "shop/gone:1" }, "ImagePullBackOff", 'Back-off pulling image "shop/gone:1"'],
    [{ image: "Shop:a:b" }, "InvalidImageName", "invalid reference format"],
    [{ image: "shop/gone:1", imagePullPolicy: "Never" }, "ErrImageNeverPull", "is not present"],
    [
      { securityContext: { runAsNonRoot: true, runAsUser: 0 } },
      "CreateContainerConfigError",
      "container's runAsUser breaks non-root policy",
    ],
  ])("with %j waits in %s", async (overrides, reason, message) => {
    const space = await spaceOf(pod("bad", webContainer(overrides)));
    const { state } = await space.container("bad", ({ state }) => state.waiting?.reason === reason);
    expect(state.waiting.message).toContain(message);
    expect((await space.get("pods", "bad")).status.phase).toBe("Pending");
  });

  test("starts once its missing Secret exists", async () => {
    const envFrom = [{ secretRef: { name: "late" } }];
    const space = await spaceOf(pod("needy", shellContainer(`echo $WORD; ${IDLE}`, { envFrom })));
    const { state } = await space.container("needy", ({ state }) => state.waiting?.message);
    expect(state.waiting).toEqual({
      reason: "CreateContainerConfigError",
      message: 'secret "late" not found',
    });
    await space.kubectl("create", "secret", "generic", "late", "--from-literal=WORD=arrived");
    await space.logWith("needy", "arrived");
  });
});

describe.concurrent("hooks", () => {
  test("postStart runs in the container, and its failure kills it", async () => {
    const hooked = (script, postStart) =>
      shellContainer(script, { lifecycle: { postStart: exec(postStart) } });
    const space = await spaceOf(
      pod("good", hooked(`${until("[ -s /tmp/hook ]")}; cat /tmp/hook; ${IDLE}`, "echo hooked >/tmp/hook")),
      pod("bad", hooked(IDLE, "exit 4"), { restartPolicy: "Never" }),
    );
    await space.logWith("good", "hooked");
    await space.event("bad", "FailedPostStartHook");
    await space.finished("bad");
  });

  test("an exec preStop ends before SIGTERM comes", async () => {
    const script = "trap 'cp /tmp/hook /dev/termination-log; exit 0' TERM; echo up; sleep 600 & wait";
    const lifecycle = { preStop: exec("sleep 1; echo drained >/tmp/hook") };
    const space = await spaceOf(
      pod("web", shellContainer(script, { lifecycle }), { terminationGracePeriodSeconds: 30 }),
    );
    await space.logWith("web", "up");
    const { last } = await space.remove("web");
    expect(last.status.phase).toBe("Succeeded");
    expect(statusOf(last).state.terminated.message).toBe("drained\n");
  });

  test("an HTTP preStop reaches the app", async () => {
    const container = webContainer({
      image: "agnhost",
      args: ["netexec", "--delay-shutdown=60"],
      lifecycle: { preStop: { httpGet: { path: "/exit?code=9&wait=100ms", port: "http" } } },
    });
    const space = await spaceOf(pod("web", container, { terminationGracePeriodSeconds: 30 }));
    await space.ready("web");
    expect(statusOf((await space.remove("web")).last).state.terminated.exitCode).toBe(9);
  });

  test.each([
    { preStop: { sleep: { seconds: 2 } }, script: IDLE, exitCode: 0, atLeast: 2 },
    // The hook takes the whole grace period, and SIGTERM still gets its 2 s.
    { preStop: exec("sleep 600"), script: "sleep 600", exitCode: 137, atLeast: 5 },
  ])("$preStop shares a grace period of 3 s", async ({ preStop, script, exitCode, atLeast }) => {
    const container = shellContainer(script, { lifecycle: { preStop } });
    const space = await spaceOf(pod("web", container, { terminationGracePeriodSeconds: 3 }));
    await space.ready("web");
    const { last, seconds } = await space.remove("web");
    expect(statusOf(last).state.terminated.exitCode).toBe(exitCode);
    expect(seconds).toBeGreaterThanOrEqual(atLeast);
  });
});
