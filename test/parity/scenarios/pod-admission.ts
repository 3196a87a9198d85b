import { group } from "../harness/run-scenario.ts";
import { DRY_RUN, install } from "./extension-steps.ts";
import { jobSpec, object, pod, shell, unscheduled, workload } from "./objects.ts";

const PREFIX = "pod-security.kubernetes.io/";

/** Sets the namespace's Pod Security labels. Kubernetes reads them from a cache, which takes a moment. */
async function label(s, labels) {
  const prefixed = Object.fromEntries(Object.entries(labels).map(([key, value]) => [PREFIX + key, value]));
  await s.patch("namespaces", s.namespace, { metadata: { labels: prefixed } });
  await s.client.roundTrip();
}

const secured = (securityContext, spec) => unscheduled({ securityContext }, spec);
const tryPod = (s, spec, metadata) => s.create(pod("a", spec, metadata), DRY_RUN);
const HOST_NETWORK = unscheduled({}, { hostNetwork: true });

const COMPLIANT = {
  allowPrivilegeEscalation: false,
  capabilities: { drop: ["ALL"], add: ["NET_BIND_SERVICE"] },
  runAsNonRoot: true,
  seccompProfile: { type: "RuntimeDefault" },
};

export default group(
  {},
  {
    async "baseline refuses what reaches the host"(s) {
      await label(s, { enforce: "baseline" });
      await tryPod(s, unscheduled());
      await tryPod(
        s,
        unscheduled(
          {
            ports: [
              { containerPort: 80, hostPort: 80 },
              { containerPort: 9, hostPort: 9 },
            ],
          },
          { hostNetwork: true, hostPID: true, hostIPC: true },
        ),
      );
      await tryPod(
        s,
        unscheduled({}, { volumes: ["a", "b"].map((name) => ({ name, hostPath: { path: "/" } })) }),
      );
      await tryPod(
        s,
        secured(
          { capabilities: { add: ["SYS_ADMIN", "CHOWN", "NET_RAW"] }, procMount: "Unmasked" },
          { hostUsers: false },
        ),
      );
      await tryPod(
        s,
        secured(
          { seLinuxOptions: { type: "spc_t", user: "u" } },
          { securityContext: { seLinuxOptions: { role: "r" } } },
        ),
      );
      await tryPod(
        s,
        secured(
          { appArmorProfile: { type: "Unconfined" } },
          { securityContext: { seccompProfile: { type: "Unconfined" } } },
        ),
      );
      await tryPod(
        s,
        unscheduled(
          {},
          {
            securityContext: {
              sysctls: ["kernel.msgmax", "net.ipv4.tcp_rmem"].map((name) => ({ name, value: "1" })),
            },
          },
        ),
      );
      await tryPod(
        s,
        unscheduled(
          { livenessProbe: { tcpSocket: { host: "a.example", port: 1 } } },
          {
            initContainers: [
              shell("true", { name: "init", securityContext: { capabilities: { add: ["BPF"] } } }),
            ],
          },
        ),
      );
    },
    async "restricted asks for a confined, unprivileged user"(s) {
      await label(s, { enforce: "restricted" });
      await tryPod(s, unscheduled());
      await tryPod(s, secured(COMPLIANT));
      await tryPod(
        s,
        secured(
          { ...COMPLIANT, runAsNonRoot: undefined, seccompProfile: undefined },
          { securityContext: { runAsNonRoot: true, seccompProfile: COMPLIANT.seccompProfile } },
        ),
      );
      await tryPod(
        s,
        secured(
          {
            ...COMPLIANT,
            runAsUser: 0,
            capabilities: { add: ["CHOWN"] },
            seccompProfile: { type: "Unconfined" },
          },
          { securityContext: { runAsNonRoot: false } },
        ),
      );
      await tryPod(
        s,
        secured(COMPLIANT, {
          volumes: [
            { name: "a", hostPath: { path: "/" } },
            { name: "b", nfs: { server: "a", path: "/" } },
            { name: "c", emptyDir: {} },
          ],
        }),
      );
    },
    async "a pinned version has that version's checks"(s) {
      await label(s, { enforce: "restricted", "enforce-version": "v1.18" });
      await tryPod(s, secured({ runAsUser: 0, capabilities: { add: ["BPF"] } }));
      await label(s, { enforce: "baseline", "enforce-version": "v1.31" });
      await tryPod(
        s,
        unscheduled(
          { livenessProbe: { tcpSocket: { host: "a.example", port: 1 } } },
          { securityContext: { sysctls: [{ name: "net.ipv4.tcp_rmem", value: "1" }] } },
        ),
      );
    },
    async "warn and audit refuse nothing, and workloads get only warnings"(s) {
      await label(s, { warn: "baseline", audit: "restricted" });
      await tryPod(s, HOST_NETWORK);
      await label(s, { warn: null, enforce: "baseline" });
      await s.create(workload("deployments", {}, HOST_NETWORK), DRY_RUN);
      const jobTemplate = {
        spec: jobSpec({ template: { spec: { ...HOST_NETWORK, restartPolicy: "Never" } } }),
      };
      await s.create(object("cronJobs", "a", { spec: { schedule: "@daily", jobTemplate } }), DRY_RUN);
      await label(s, { warn: "restricted" });
      await tryPod(s, unscheduled());
    },
    async "a stricter label names the pods that break it, and leaves them be"(s) {
      for (const name of ["b", "a", "c"]) await s.create(pod(name, HOST_NETWORK));
      await s.create(pod("d", secured({ capabilities: { add: ["BPF"] } })));
      await s.client.roundTrip();
      await label(s, { enforce: "baseline" });
      await s.patch("pods", "a", { metadata: { labels: { new: "yes" } } });
      await s.patch("pods", "a", [{ op: "replace", path: "/spec/containers/0/image", value: "other" }], {
        type: "json",
      });
      await s.patch("pods", "a/ephemeralcontainers", {
        spec: { ephemeralContainers: [{ name: "debug", image: "busybox" }] },
      });
      await label(s, { enforce: "strict", "warn-version": "1.30" });
    },
    async "a RuntimeClass adds its overhead and scheduling"(s) {
      const toleration = { key: "sandbox", operator: "Exists" };
      await install(s, "runtimeClasses", s.namespace, {
        handler: "runc",
        overhead: { podFixed: { cpu: "250m" } },
        scheduling: { nodeSelector: { sandbox: "yes" }, tolerations: [toleration] },
      });
      await s.client.roundTrip();
      const pick = ({ spec }) => [spec.overhead, spec.nodeSelector, spec.tolerations];
      const withClass = (spec) =>
        s.create(pod("a", unscheduled({}, { runtimeClassName: s.namespace, ...spec })), { ...DRY_RUN, pick });
      await withClass({
        nodeSelector: { disk: "ssd" },
        tolerations: [
          { key: "sandbox", value: "a" },
          { key: "other", value: "a" },
        ],
      });
      await withClass({ nodeSelector: { sandbox: "no" } });
      await withClass({ overhead: { cpu: "1" } });
      await withClass({ runtimeClassName: "missing" });
      await withClass({ runtimeClassName: undefined, overhead: { cpu: "1" } });
      await s.patch("runtimeClasses", s.namespace, { handler: "other" });
      await s.create(
        object("runtimeClasses", `${s.namespace}-bad`, {
          handler: "A_b",
          scheduling: { tolerations: [{ operator: "Equal" }] },
        }),
        DRY_RUN,
      );
    },
  },
);
