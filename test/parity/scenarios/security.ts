// Users, capabilities, volume owners, shared processes and sysctls. Each pod reports what it finds as its termination
// message. The scripts print only numbers, since the reference cluster's busybox has no account but root.
import { busyboxImage } from "../../support/images/busybox.ts";
import { IDLE, isFinished } from "../../support/objects.ts";
import { group } from "../harness/run-scenario.ts";
import { object, pod, running, shell, unscheduled } from "./objects.ts";

const app = (s) => s.get("pods", "app");
const statusOf = (s, name) =>
  [...(app(s)?.status.containerStatuses ?? []), ...(app(s)?.status.ephemeralContainerStatuses ?? [])].find(
    (status) => status.name === name,
  );
const reporting = (script, more) => shell(`(${script}) >/dev/termination-log 2>&1; exit 0`, more);
const as = (runAsUser, more) => ({ securityContext: { runAsUser, ...more } });

async function addReport(s, name) {
  await s.until(() => statusOf(s, name)?.state.terminated);
  const { reason, message = "" } = statusOf(s, name).state.terminated;
  s.addStep(
    `${name} ends as ${reason}, and reports: ${message.trim().replace(/\s*\n/g, " | ").replace(/\s+/g, " ")}`,
  );
}

/** Runs the containers together, and adds the report of each. */
const report = (containers, spec) => async (s) => {
  await s.create(pod("app", running({}, { restartPolicy: "Never", containers, ...spec })));
  for (const { name } of containers) await addReport(s, name);
};

/** One container for each entry of `variants`, all with one script. */
const compare = (script, variants, spec) =>
  report(
    Object.entries(variants).map(([name, more]) => reporting(script, { name, ...more })),
    spec,
  );

const isRefused = (container, spec) => async (s) => {
  await s.create(pod("app", running(container, spec)));
  await s.until(() => statusOf(s, "app")?.state.waiting?.reason === "CreateContainerConfigError");
  s.addStep(`waits: ${statusOf(s, "app").state.waiting.message.replace(/\([\da-f-]{36}\)/, "(UID)")}`);
};

const IDS = "id -u; id -g; id -G";
/** Kubernetes turns `$$` into `$`. */
const IS_FIRST = "[ $$$$ = 1 ] && echo first || echo not first";
const OWNER = "stat -L -c %u:%g:%a";
const CAPABILITIES = "grep -E '^Cap(Eff|Bnd|Amb)' /proc/self/status";
const DATA = { volumeMounts: [{ name: "data", mountPath: "/data" }] };
const SCRATCH = { volumes: [{ name: "data", emptyDir: {} }] };
const sysctls = (values) => ({
  securityContext: { sysctls: Object.entries(values).map(([name, value]) => ({ name, value })) },
});

const readsSecret = (securityContext) => async (s) => {
  await s.create(object("secrets", "key", { stringData: { key: "text" } }));
  const volumes = [{ name: "data", secret: { secretName: "key", defaultMode: 0o400 } }];
  const script = `${OWNER} /data/key /data/..data; cat /data/key`;
  await compare(script, { root: DATA, other: { ...DATA, ...as(1234) } }, { volumes, securityContext })(s);
};

const USERS = { named: "app", numbered: "1001", grouped: "1234:5678" };
const imageOf = (name) => ({ image: `example.com/parity/user-${name}:1`, imagePullPolicy: "Never" });
const images = () =>
  Promise.all(Object.entries(USERS).map(([name, User]) => busyboxImage(imageOf(name).image, { User })));

export default [
  ...group(
    { follow: ["pods"], trace: [], runsPods: true, needsIdRange: true, images },
    {
      "an image's USER is looked up in its own accounts": compare(`${IDS}; echo $HOME`, {
        named: imageOf("named"),
        numbered: imageOf("numbered"),
        grouped: imageOf("grouped"),
        overridden: { ...imageOf("grouped"), ...as(1001) },
        regrouped: { ...imageOf("named"), securityContext: { runAsGroup: 8 } },
      }),
      "runAsNonRoot refuses a USER that is a name": isRefused(imageOf("named"), {
        securityContext: { runAsNonRoot: true },
      }),
      "runAsNonRoot accepts a USER that is a number": compare(
        "id -u",
        { app: imageOf("numbered") },
        { securityContext: { runAsNonRoot: true } },
      ),
    },
  ),
  ...group(
    { follow: ["pods"], trace: [], runsPods: true, needsIdRange: true },
    {
      "a container's ids override its pod's": compare(
        IDS,
        { pod: {}, user: as(7), both: as(7, { runAsGroup: 8 }), root: as(0) },
        { securityContext: { runAsUser: 1234 } },
      ),
      "busybox runs as root, with the default capabilities": compare(`id -u; ${CAPABILITIES}`, {
        root: {},
        other: as(1234),
      }),
      "fsGroup and supplementalGroups join the groups": compare(
        IDS,
        { app: {} },
        { securityContext: { runAsUser: 1234, runAsGroup: 30, fsGroup: 20, supplementalGroups: [50, 40] } },
      ),
      "capabilities are dropped and added": compare(CAPABILITIES, {
        none: as(0, { capabilities: { drop: ["ALL"] } }),
        one: as(0, { capabilities: { drop: ["ALL"], add: ["NET_BIND_SERVICE"] } }),
        changed: as(0, { capabilities: { drop: ["CHOWN", "net_raw"], add: ["SYS_PTRACE"] } }),
      }),
      "root without CHOWN cannot give a file away": compare(
        "touch /tmp/a; chown 5:6 /tmp/a; stat -c %u:%g /tmp/a",
        {
          able: {},
          unable: as(0, { capabilities: { drop: ["CHOWN"] } }),
        },
      ),
      "allowPrivilegeEscalation sets no_new_privs": compare("grep NoNewPrivs /proc/self/status", {
        unset: as(1234),
        allowed: as(1234, { allowPrivilegeEscalation: true }),
        denied: as(1234, { allowPrivilegeEscalation: false }),
      }),
      "the default seccomp profile refuses a user namespace": compare("unshare -U true && echo made", {
        confined: as(0, { seccompProfile: { type: "RuntimeDefault" } }),
        unconfined: as(0, { seccompProfile: { type: "Unconfined" } }),
      }),
      "only a container with SYS_ADMIN may mount": compare(
        "mount -t tmpfs x /tmp 2>/dev/null && echo mounted",
        {
          ordinary: {},
          able: as(0, { capabilities: { add: ["SYS_ADMIN"] } }),
        },
      ),
      "NET_ADMIN changes the pod's own network": compare("ip link set lo mtu 9000 && echo changed", {
        ordinary: {},
        able: as(0, { capabilities: { add: ["NET_ADMIN"] } }),
      }),
      "a user other than root cannot write to the image": compare(
        "for folder in / /etc /tmp /dev/shm; do touch $folder/new 2>/dev/null && echo $folder; done",
        { app: as(1234) },
      ),
      "a root init container gives a volume to the app's user": report(
        [reporting(`touch /data/new; ${OWNER} /data /data/new`, { ...DATA, ...as(472) })],
        {
          ...SCRATCH,
          initContainers: [shell("chown 472:472 /data; chmod 700 /data", { name: "init", ...DATA })],
        },
      ),
      "fsGroup owns an emptyDir and what is made in it": report(
        [
          reporting(`touch /data/new; mkdir /data/sub; ${OWNER} /data /data/new /data/sub /part`, {
            volumeMounts: [...DATA.volumeMounts, { name: "data", mountPath: "/part", subPath: "part" }],
          }),
        ],
        { ...SCRATCH, securityContext: { runAsUser: 1234, fsGroup: 2000 } },
      ),
      "a private Secret is root's alone": readsSecret({}),
      "fsGroup may read a private Secret": readsSecret({ fsGroup: 2000 }),
      "ids as large as OpenShift's work": report(
        [reporting(`${IDS}; touch /data/new; ${OWNER} /data/new`, DATA)],
        {
          ...SCRATCH,
          securityContext: { runAsUser: 1_000_680_000, fsGroup: 1_000_680_000 },
        },
      ),
      "runAsNonRoot refuses an image that runs as root": isRefused(
        {},
        { securityContext: { runAsNonRoot: true } },
      ),
      "runAsNonRoot refuses runAsUser 0": isRefused(as(0), { securityContext: { runAsNonRoot: true } }),
      "a container signals another in a shared process namespace": report(
        [
          reporting("httpd -f -p 9000 & wait $!; echo $?", { name: "proxy" }),
          reporting(`${IS_FIRST}; until killall -q httpd; do sleep 0.2; done; echo sent`),
        ],
        { shareProcessNamespace: true },
      ),
      "an ephemeral container sees the processes of its target": async (s) => {
        await s.create(pod("app", running({ command: ["sh", "-c", `touch /tmp/mark; ${IDLE}`] })));
        await s.untilReady(1);
        const script = `sleep 1; ${IS_FIRST}; ls /proc/1/root/tmp | grep mark`;
        const ephemeralContainers = [
          reporting(script, { name: "targeted", targetContainerName: "app" }),
          reporting(script, { name: "apart" }),
        ];
        await s.patch("pods", "app/ephemeralcontainers", { spec: { ephemeralContainers } });
        for (const { name } of ephemeralContainers) await addReport(s, name);
      },
      "safe sysctls are set": compare(
        "cd /proc/sys; cat net/ipv4/ip_local_port_range net/ipv4/tcp_keepalive_time; echo 1 >net/ipv4/tcp_syncookies",
        { app: {} },
        sysctls({ "net.ipv4.ip_local_port_range": "20000 30000", "net/ipv4/tcp_keepalive_time": "77" }),
      ),
      "a node rejects an unsafe sysctl": async (s) => {
        await s.create(pod("app", running({}, sysctls({ "net.core.somaxconn": "1024" }))));
        await s.until(() => app(s) && isFinished(app(s)));
        const { phase, reason, message } = app(s).status;
        s.addStep(`${phase} ${reason}: ${message}`);
      },
    },
  ),
  ...group(
    {},
    {
      "a pod's security context is validated": async (s) => {
        const twice = { name: "kernel.shm_rmid_forced", value: "1" };
        for (const spec of [
          {
            securityContext: {
              sysctls: [{ name: "", value: "1" }, { name: "Net.a b", value: "1" }, twice, twice],
            },
          },
          { hostNetwork: true, ...sysctls({ "net.ipv4.tcp_syncookies": "1", "net/ipv4/tcp_rmem": "1" }) },
          {
            hostIPC: true,
            ...sysctls({ "kernel.shm_rmid_forced": "1", "kernel.sem": "1", "fs.mqueue.msg_max": "1" }),
          },
          { securityContext: { supplementalGroups: [1, -1, 2 ** 31] } },
          { securityContext: { fsGroupChangePolicy: "Never" } },
          { securityContext: { supplementalGroupsPolicy: "Loose" } },
        ]) {
          await s.create(pod("app", unscheduled({}, spec)), { query: "?dryRun=All" });
        }
      },
    },
  ),
];
