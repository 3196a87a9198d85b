import { expect, test } from "vitest";
import { planCheck } from "#check/plan-check";
import { runCheck } from "#check/run-check";
import { loadTitle } from "#check/scorecard/wording";
import { drillFolder } from "#drill/file/drill-folder.fixtures";
import { NameResolver } from "#drill/objects/names";
import { Redactor } from "#record/redaction/redactor";
import { SimulatedDriver } from "../../simulator/driver/simulated-driver.ts";
import { app } from "./apps.ts";

const { write } = drillFolder();

function check(objects, scenario) {
  const file = write("app.yaml", objects.map((each) => JSON.stringify(each)).join("\n---\n"));
  const [names, redactor] = [new NameResolver("default"), new Redactor()];
  return runCheck(planCheck([file], names, redactor, { rate: 20, scenarios: [scenario] }), {
    names,
    redactor,
    driver: new SimulatedDriver(),
    output: { print() {}, remark() {} },
    signal: new AbortController().signal,
  });
}

test("check spreads its load over the pods of a Service with session affinity, and says so", async () => {
  // The spike needs one and a half cores, and a pod can use one.
  const [deployment, service] = app("web", 3, { cpuPerRequest: "25ms" });
  service.spec.sessionAffinity = "ClientIP";
  const { scorecard } = await check([deployment, service], "spike");
  expect(scorecard.deployments[0].results.at(-1)).toMatchObject({ scenario: "spike", outcome: "pass" });
  expect(scorecard.warnings).toContainEqual(
    expect.stringContaining("service/web ran without its sessionAffinity"),
  );
});

test("check takes no route that redirects or limits the rate, and names what had no effect on the one it takes", async () => {
  const ingress = (name, annotation) => ({
    apiVersion: "networking.k8s.io/v1",
    kind: "Ingress",
    metadata: { name, annotations: { [`nginx.ingress.kubernetes.io/${annotation}`]: "5" } },
    spec: {
      rules: [
        {
          host: `${name}.test`,
          http: {
            paths: [{ path: "/", pathType: "Prefix", backend: { service: { name, port: { number: 80 } } } }],
          },
        },
      ],
    },
  });
  const filters = [{ type: "RequestRedirect", requestRedirect: { scheme: "https" } }];
  const route = {
    apiVersion: "gateway.networking.k8s.io/v1",
    kind: "HTTPRoute",
    metadata: { name: "moved" },
    spec: {
      parentRefs: [{ name: "edge" }],
      rules: [{ backendRefs: [{ name: "moved", port: 80, filters }] }],
    },
  };
  const apps = ["moved", "limited", "guarded"].flatMap((name) => app(name, 2));
  const objects = [...apps, route, ingress("limited", "limit-rps"), ingress("guarded", "auth-url")];
  const { scorecard } = await check(objects, "pod-kill");
  const [moved, limited, guarded] = scorecard.deployments;
  expect([moved.route, limited.route, guarded.route]).toEqual([
    "svc/moved:80/",
    "svc/limited:80/",
    "ingress/guarded:80/",
  ]);
  expect(limited.results[0].notes.join()).toMatch(/went to its Service, as .*limit-rps/);
  expect(guarded.results[0].notes.join()).toContain("auth-url had no effect");
  expect(guarded.results[1].checks.at(-1).observed).toContain("auth-url had no effect");
});

test("check waits only once for a workload that does not recover from the pod kill", async () => {
  // The lock outlasts the container, so the restarted one never gets to its work.
  const container = {
    image: "busybox",
    command: ["sh", "-c", "if [ -e /d/lock ]; then exit 1; fi; touch /d/lock; sleep 9999"],
    volumeMounts: [{ name: "d", mountPath: "/d" }],
    ports: undefined,
    readinessProbe: undefined,
  };
  const [worker] = app("worker", 2, {}, container, { spec: { volumes: [{ name: "d", emptyDir: {} }] } });
  const { record, scorecard } = await check([worker], "pod-kill");
  expect(scorecard.deployments[0].results[1].outcome).toBe("fail");
  expect(record.toMs - record.checks.at(-1).toMs).toBeLessThan(2000);
});

test("workloads that share a rollout are each judged on their own pods, and wait for no hook's end", async () => {
  const preStop = (seconds) => ({ lifecycle: { preStop: { sleep: { seconds } } } });
  const objects = [
    ...app("sound", 2, {}, preStop(25)),
    ...app("hasty", 2),
    ...app("unprobed", 2, { startup: "2s" }, { ...preStop(25), readinessProbe: undefined }),
  ];
  const { record, scorecard } = await check(objects, "rollout");
  expect(scorecard.deployments.map(({ results }) => results[2].advice.map(({ setting }) => setting))).toEqual(
    [[], ["lifecycle.preStop"], ["readinessProbe"]],
  );
  expect(scorecard.deployments[0].results[2].outcome).toBe("pass");
  expect(record.toMs - record.timeline.phases[1].atMs).toBeLessThan(25_000);
  expect(loadTitle(scorecard)).not.toContain("spike");
});

test.each([
  ["ends at once if it takes a workload's only pod", [], false],
  [
    "lasts until it is noticed if another workload calls that one",
    app("shop", 1, { requestNeeds: "web:80" }),
    true,
  ],
])("a node loss %s", async (_, others, isNoticed) => {
  const { record, scorecard } = await check([...app("web", 1), ...others], "node-loss");
  const { outcome, advice, checks } = scorecard.deployments[0].results[3];
  expect([outcome, advice.map(({ setting }) => setting)]).toEqual(["fail", ["replicas"]]);
  expect(checks.map(({ held }) => held)).toEqual([true, true, false, false]);
  expect(
    record.timeline.nodes.some(({ states }) => states.at(-2)?.state === "not-ready" && states.length > 2),
  ).toBe(isNoticed);
});
