// The scheduling scenarios need exactly three nodes that take pods.
import { isLive } from "../../support/objects.ts";
import { group } from "../harness/run-scenario.ts";
import { budget, HOST, object, pod, REQUIRED, requesting, running, SELECTOR, workload } from "./objects.ts";

const PODS = { follow: ["pods"] };
const term = (app) => [{ labelSelector: { matchLabels: { app } }, topologyKey: HOST }];
const ANTI_AFFINITY = { affinity: { podAntiAffinity: { [REQUIRED]: term("web") } } };
const onFirstNode = (s) => ({ nodeSelector: { [HOST]: s.nodes[0] } });

const staysPending = (container, spec) => async (s) => {
  await s.create(pod("app", running(container, spec)));
  await s.untilEvent("FailedScheduling");
  await s.snapshot();
};

/** Creates a pod of low priority and then one of high priority, which want the same host port on one node. */
const contendForPort =
  (hostPort, { policy, guarded } = {}) =>
  async (s) => {
    const spec = (more) =>
      running({ ports: [{ containerPort: 80, hostPort }] }, { ...onFirstNode(s), ...more });
    await s.create(object("priorityClasses", s.namespace, { value: 1000, preemptionPolicy: policy }));
    await s.create(pod("low", spec()));
    await s.untilReady(1);
    if (guarded) await s.create(budget({ minAvailable: 1 }));
    await s.snapshot();
    await s.create(pod("high", spec({ priorityClassName: s.namespace }), { labels: {} }));
    if (policy) await s.untilEvent("FailedScheduling");
    else await s.untilCondition("pods", "high", "Ready");
    await s.snapshot();
  };

export default [
  ...group(PODS, {
    "no node has the room": staysPending(requesting({ cpu: "900", memory: "9Ti" })),
    "no node has the extended resource": staysPending(requesting(undefined, { "example.com/widget": "1" })),
    "no node has the label": staysPending({}, { nodeSelector: { disk: "tape" } }),
    "no pod is there to be near": staysPending({}, { affinity: { podAffinity: { [REQUIRED]: term("db") } } }),
    "no node has the topology key": staysPending(
      {},
      {
        topologySpreadConstraints: [
          { maxSkew: 1, topologyKey: "rack", whenUnsatisfiable: "DoNotSchedule", labelSelector: SELECTOR },
        ],
      },
    ),
    "the claim is missing": staysPending(
      {},
      { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "absent" } }] },
    ),
    async "the scheduler's events are of the newer form"(s) {
      await staysPending({}, { nodeSelector: { disk: "tape" } })(s);
      await s.read(
        "events",
        "",
        ({ items: [{ source, action, reportingComponent, eventTime, firstTimestamp }] }) => ({
          source,
          action,
          reportingComponent,
          firstTimestamp: firstTimestamp ?? undefined,
          eventTime,
        }),
      );
    },
    async "a gate keeps a pod from the scheduler"(s) {
      await s.create(
        pod("app", running({}, { schedulingGates: [{ name: "wait" }], nodeSelector: { disk: "tape" } })),
      );
      await s.snapshot();
      await s.patch("pods", "app", { spec: { schedulingGates: null } });
      await s.untilEvent("FailedScheduling");
      await s.snapshot();
    },
  }),
  ...group(
    { ...PODS, runsPods: true },
    {
      async "anti-affinity leaves the fourth pod out"(s) {
        for (const name of ["a", "b", "c"]) await s.create(pod(name, running({}, ANTI_AFFINITY)));
        await s.untilReady(3);
        await staysPending({}, ANTI_AFFINITY)(s);
      },
      "a class that never preempts waits": contendForPort(18_081, { policy: "Never" }),
    },
  ),
  // How often the preemptor is tried while its victim stops varies from run to run, so only the outcome is compared.
  ...group(
    { ...PODS, trace: [], runsPods: true },
    {
      "a higher priority preempts": contendForPort(18_082),
      "a budget does not stop preemption": contendForPort(18_083, { guarded: true }),
    },
  ),
  ...group(
    { follow: ["daemonSets", "pods"], trace: ["daemonSets"], runsPods: true },
    {
      async "a DaemonSet runs on every node"(s) {
        await s.create(workload("daemonSets", {}, running()));
        await s.untilReady(3);
        await s.snapshot();
        await s.read("pods", s.all("pods")[0].metadata.name, ({ spec }) => [spec.tolerations, spec.affinity]);
      },
    },
  ),
  ...group(
    { follow: ["daemonSets", "pods"], trace: ["daemonSets"] },
    {
      async "a DaemonSet follows its node selector"(s) {
        await s.create(workload("daemonSets"));
        await s.snapshot();
        await s.patch("daemonSets", "web", {
          spec: { template: { spec: { nodeSelector: { disk: "tape" } } } },
        });
        await s.until(() => !s.all("pods").some(isLive));
        await s.snapshot();
      },
    },
  ),
];
