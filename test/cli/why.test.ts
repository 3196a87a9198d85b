// `why` reads the statuses and events that the real components write.
import { describe, expect, test } from "vitest";
import { useCluster } from "../support/cluster.ts";
import {
  budget,
  claim,
  deployment,
  envOf,
  httpProbe,
  pod,
  service,
  shellContainer,
  webContainer,
} from "../support/objects.ts";
import { eventIn, readyPods, SPARINGLY, waitFor } from "../support/wait.ts";

const cluster = useCluster({
  nodes: 2,
  metricsResolution: "2s",
  images: [{ match: "shop/gone", missing: true }],
});

const why = async (namespace, target) =>
  JSON.parse(await cluster.kubedrill("why", target, "-n", namespace, "-o", "json"));
/** On a busy machine a ready pod may miss a probe at any time, which is a true warning and not what is tested here. */
const isMissedProbe = ({ cause, severity }) => cause === "failing-probe" && severity === "warning";
const causesOf = ({ findings }) => findings.filter((each) => !isMissedProbe(each)).map(({ cause }) => cause);
const web = (container = {}, spec = {}) =>
  deployment("web", { replicas: 1, container: webContainer(container), ...spec });
const untilEvent = (namespace, text) => eventIn(cluster, namespace, { text });
const untilPod = (namespace, text) =>
  waitFor(`a pod showing ${text}`, async () =>
    (await cluster.api.list("pods", namespace)).some(({ status }) => JSON.stringify(status).includes(text)),
  );

const quota = {
  apiVersion: "v1",
  kind: "ResourceQuota",
  metadata: { name: "none" },
  spec: { hard: { pods: "0" } },
};
const withVolume = (volume) =>
  web(
    { volumeMounts: [{ name: "v", mountPath: "/v" }] },
    { podSpec: { volumes: [{ name: "v", ...volume }] } },
  );

describe.concurrent("names the cause", () => {
  test.for([
    ["bad-image", [web({ image: "shop/gone:1" })], untilPod, "ErrImagePull", /shop\/gone:1/],
    [
      "bad-config",
      [web({ envFrom: [{ secretRef: { name: "keys" } }] })],
      untilPod,
      "ConfigError",
      /"keys" not found/,
    ],
    ["volume", [withVolume({ configMap: { name: "conf" } })], untilEvent, "MountVolume", /"conf" not found/],
    [
      "no-fitting-node",
      [web({ resources: { requests: { cpu: "9" } } })],
      untilPod,
      "Insufficient",
      /node-2: Insufficient cpu.*the largest has 2/s,
    ],
    [
      "unbound-claim",
      [
        claim("data", { storageClassName: "absent" }),
        withVolume({ persistentVolumeClaim: { claimName: "data" } }),
      ],
      (namespace) =>
        Promise.all([untilPod(namespace, "unbound"), untilEvent(namespace, '"absent" not found')]),
      "",
      /persistentvolumeclaim\/data/,
    ],
    ["quota", [quota, web()], untilEvent, "exceeded quota", /ResourceQuota none/],
    ["crash", [web(shellContainer("exit 7"))], untilPod, "CrashLoopBackOff", /crash loop.*code 7/],
    [
      "oom-kill",
      [web({ env: envOf({ KUBEDRILL_MEMORY: "80Mi" }), resources: { limits: { memory: "48Mi" } } })],
      untilPod,
      "OOMKilled",
      /limit of 48Mi/,
    ],
    [
      "failing-probe",
      [
        web(
          {
            livenessProbe: httpProbe("/", { httpGet: { port: 9 }, failureThreshold: 1 }),
            ...shellContainer("exec sleep 99"),
            readinessProbe: undefined,
          },
          { podSpec: { terminationGracePeriodSeconds: 1 } },
        ),
      ],
      untilPod,
      "CrashLoopBackOff",
      /liveness probe, and is killed.*refused/s,
    ],
  ])("%s", async ([cause, objects, until, sign, words], { expect }) => {
    await cluster.apply(cause, ...objects);
    await until(cause, sign);
    const text = await cluster.kubedrill("why", "deploy/web", "-n", cause);
    await cluster.kubectl("delete", "deploy/web", "-n", cause);
    expect(text).toMatch(/^deployment\/web is (stuck|waiting)/);
    expect(text).toMatch(words);
  });

  test("an autoscaler that lacks a request, a budget, and a Service with a misspelt selector", async () => {
    await cluster.apply(
      "blind",
      web(),
      budget("web", { minAvailable: 1 }),
      service("web", { selector: { app: "wbe" } }),
    );
    const [{ metadata }] = await readyPods(cluster, "blind", 1);
    // Without a sample, the autoscaler's first pass fails for another reason, and its next is 15 s later.
    await waitFor("a sample", () => cluster.api.get("podMetrics", metadata.name, "blind"));
    await cluster.kubectl("autoscale", "deploy/web", "-n", "blind", "--max=3");
    await untilEvent("blind", "missing request");
    const diagnosis = await waitFor(
      "the autoscaler's status",
      async () => {
        const found = await why("blind", "deploy/web");
        return found.state === "stuck" && found;
      },
      SPARINGLY,
    );
    expect(causesOf(diagnosis)).toEqual(["hpa-blind", "budget", "selects-nothing"]);
    expect(diagnosis.findings[0].changes[0]).toContain("resources.requests.cpu on container app");
    expect(await cluster.kubedrill("why", "svc/web", "-n", "blind")).toMatch(
      /selects no pod.*app=wbe.*app=web/s,
    );
  });
});

test("says when nothing is stuck, and refuses what it cannot diagnose", async () => {
  await cluster.apply("faults", web());
  await readyPods(cluster, "faults", 1);
  expect(await cluster.kubedrill("why", "deploy/web", "-n", "faults")).toMatch(
    /^Nothing is stuck in deployment\/web/,
  );
  await cluster.kubedrill("inject", "deploy/web", "hang", "-n", "faults");
  expect(causesOf(await why("faults", "deploy/web"))).toContain("hang");
  await cluster.kubedrill("inject", "deploy/web", "clear", "-n", "faults");
  expect(await cluster.tryKubedrill("why", "deploy/wbe", "-n", "faults")).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/not found.*web/),
  });
  expect(await cluster.tryKubedrill("why", "secret/web")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("must be a Deployment"),
  });
  expect(await cluster.tryKubedrill("why", "website/web")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("its operator's Deployment"),
  });
});

test("names a dead scheduler, another in its place, paused controllers, a lost node and a dead API server", async () => {
  await cluster.kubedrill("kill", "scheduler");
  await cluster.apply("faults", pod("late", webContainer()));
  expect((await why("faults", "pod/late")).findings).toMatchObject([
    { path: ["component/scheduler"], changes: ["Run `kubedrill start scheduler`."] },
  ]);

  const held = { holderIdentity: "mine_1", leaseDurationSeconds: 3600 };
  await cluster.kubectl(
    "patch",
    "-n",
    "kube-system",
    "lease/kube-scheduler",
    "-p",
    JSON.stringify({ spec: held }),
  );
  expect(causesOf(await why("faults", "pod/late"))).toEqual(["unscheduled", "other-leader"]);

  await cluster.kubedrill("pause", "controllers");
  await cluster.kubectl("scale", "deploy/web", "-n", "faults", "--replicas=2");
  const [{ spec }] = await cluster.api.list("pods", "faults", "app=web");
  await cluster.kubedrill("kill", `node/${spec.nodeName}`);
  const both = await why("faults", "deploy/web");
  expect(causesOf(both)).toEqual(["component-down", "lost-node"]);
  expect(both.findings[1].changes[0]).toBe(`Run \`kubedrill start node/${spec.nodeName}\`.`);

  await cluster.kubedrill("kill", "api-server");
  const blind = await why("faults", "deploy/web");
  expect(blind.state).toBe("unknown");
  expect(blind.findings[0].changes).toEqual(["Run `kubedrill start api-server`."]);
});
