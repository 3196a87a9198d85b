// The main job, unprivileged, with util-linux 2.41 and uutils' coreutils. The tests share one cluster, in order.
import { chownSync, copyFileSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { provideTool } from "#toolbox/provide";
import { writeFiles } from "../support/folders.ts";
import { deployment, envOf, IDLE, isReady, pod, service, shellContainer } from "../support/objects.ts";
import { processesWith, uniqueSeconds } from "../support/processes.ts";
import { waitFor } from "../support/wait.ts";
import { startDebian, USER_ID } from "./debian-root.ts";

/** As `npm install --global` and `pip install` leave them, beside files that no container needs. */
const USR_LOCAL = {
  "lib/node_modules/shop/name.js": 'module.exports = "shop";',
  "lib/node_modules/shop/cli.js": `#!/usr/bin/env node
    process.on("SIGTERM", () => process.exit(42));
    console.log(require("./name.js"), process.execPath, process.pid);
    setInterval(() => {}, 1000);`,
  "lib/python3.13/dist-packages/report.py": 'print("reported")',
  "lib/android/sdk/adb": "",
  "etc/public.conf": "",
};
const IMAGES = [
  { match: "shop", command: ["shop"] },
  { match: "report", command: ["python3", "-c", "import report"] },
];

async function installByHand(root) {
  const local = writeFiles(join(root, "usr/local"), USR_LOCAL, { mode: 0o755 });
  symlinkSync("../lib/node_modules/shop/cli.js", join(local, "bin/shop"));
  copyFileSync(join(root, "usr/bin/node"), join(local, "bin/node"));
  copyFileSync(await provideTool("kubectl"), join(local, "bin/kubectl"));
  writeFiles(local, { "bin/private": "secret" }, { mode: 0o600 });
  chownSync(join(local, "bin/private"), USER_ID, USER_ID);
  writeFiles(root, { "srv/cluster.yaml": JSON.stringify({ nodes: 2, images: IMAGES }) });
}

describe.runIf(process.getuid() === 0)("on Debian 13 with uutils", () => {
  let debian;
  beforeAll(async () => void (debian = await startDebian(installByHand)), 900_000);
  afterAll(() => debian?.stop());

  const kubedrill = (...args) => debian.run(["kubedrill", ...args]);
  const kubectl = (...args) => kubedrill("kubectl", ...args);
  const get = async (...args) => JSON.parse(await kubectl("get", ...args, "-o", "json"));
  const inPod = (name, script) => kubectl("exec", name, "--", "sh", "-c", script);
  const apply = (...items) =>
    debian.run(["kubedrill", "kubectl", "apply", "-f", "-"], {
      input: JSON.stringify({ apiVersion: "v1", kind: "List", items }),
    });
  const start = async (object) => {
    await apply(object);
    await kubectl("wait", "--for=condition=Ready", `pod/${object.metadata.name}`, "--timeout=120s");
  };
  const ending = (name) =>
    waitFor(
      `${name} to end`,
      async () => (await get("pod", name)).status.containerStatuses?.[0].state.terminated,
    );
  const logOf = (name) => waitFor(`the log of ${name}`, () => kubectl("logs", name));

  test("the machine is what it claims, and doctor and up pass their trial", async () => {
    const versions = await debian.run(["sh", "-c", "id -u; nsenter --version; readlink -f /usr/bin/env"]);
    expect(versions).toMatch(/^65534\n.*util-linux 2\.41.*\n\/usr\/bin\/coreutils\n$/);
    expect(await kubedrill("doctor")).toMatch(/^ok +namespaces[^]*^ok +nftables/m);
    await kubedrill("up", "--isolation", "namespaces", "-f", "/srv/cluster.yaml");
  });

  test("a Deployment becomes ready, and serves a load without a failure", async () => {
    await apply(deployment("web"), service("web"));
    await kubectl("rollout", "status", "deployment/web", "--timeout=120s");
    const result = JSON.parse(
      await kubedrill("load", "svc/web", "--rate", "20", "--duration", "2s", "-o", "json"),
    );
    expect(result).toMatchObject({ sent: 40, failed: 0 });
  });

  test("a program is PID 1, and gets its arguments and variables untouched", async () => {
    const script =
      "console.log(JSON.stringify([process.pid, process.env['log.level'], process.argv.slice(1)]))";
    const args = ["-S", "-Sx", "-u=1"];
    const container = {
      name: "app",
      image: "debian",
      command: ["node", "-e", script, "--", ...args],
      env: envOf({ "log.level": "a b" }),
    };
    await apply(pod("words", container, { restartPolicy: "Never" }));
    await ending("words");
    expect(JSON.parse(await logOf("words"))).toEqual([1, "a b", args]);
  });

  test("hooks, probes and exec run in their container", async () => {
    const exec = (script) => ({ exec: { command: ["sh", "-c", script] } });
    const container = shellContainer(IDLE, {
      lifecycle: {
        postStart: exec("touch /tmp/started"),
        preStop: exec("echo stopping >/dev/termination-log"),
      },
      readinessProbe: { ...exec("test -e /tmp/started"), periodSeconds: 1, timeoutSeconds: 30 },
      livenessProbe: {
        ...exec("test ! -e /tmp/sick"),
        periodSeconds: 1,
        timeoutSeconds: 30,
        failureThreshold: 1,
      },
    });
    await start(pod("hooked", container, { restartPolicy: "Never", terminationGracePeriodSeconds: 30 }));
    expect(await inPod("hooked", "hostname; wget -T 20 -qO- http://web/")).toMatch(/^hooked\n.*stand-in/s);
    await debian.attempt(["kubedrill", "kubectl", "exec", "hooked", "--", "touch", "/tmp/sick"]);
    expect(await ending("hooked")).toMatchObject({ exitCode: 0, message: "stopping\n" });
  });

  test("a command joins a container under the very id that the container has on its node", async () => {
    const seconds = uniqueSeconds();
    await start(pod("counted", shellContainer(`exec sleep ${seconds}`)));
    const { pid } = processesWith(seconds).find(({ args }) => args === `sleep ${seconds}`);
    const [onNode] = /^NSpid:.*\t(\d+)\t1$/m.exec(readFileSync(`/proc/${pid}/status`, "utf8")).slice(1);
    await inPod("counted", `while :; do : & wait; [ $! -lt ${onNode - 1} ] || break; done`);
    expect(await inPod("counted", "echo $$")).toBe(`${onNode}\n`);
  });

  test("programs in /usr/local run, get SIGTERM, and see only what they need of it", async () => {
    await apply(pod("report", { name: "app", image: "report" }, { restartPolicy: "Never" }));
    await start(pod("shop", { name: "app", image: "shop" }, { restartPolicy: "Never" }));
    expect(await logOf("shop")).toBe("shop /usr/local/bin/node 1\n");
    expect(await inPod("shop", "cd /usr/local; echo * bin/* lib/*")).toBe(
      "bin lib man sbin bin/kubectl bin/node bin/shop lib/node_modules\n",
    );
    await debian.attempt(["kubedrill", "kubectl", "exec", "shop", "--", "sh", "-c", "kill 1"]);
    expect(await ending("shop")).toMatchObject({ exitCode: 42 });
    await ending("report");
    expect(await logOf("report")).toBe("reported\n");
  });

  test("the Deployment recovers from the death of a node", async () => {
    const pods = async () => (await get("pods", "-l", "app=web")).items;
    const [{ spec }] = await pods();
    await kubedrill("kill", `node/${spec.nodeName}`, "--for", "2s");
    await waitFor("its pods to run again", async () => {
      const now = await pods();
      return now.every(isReady) && now.some(({ status }) => status.containerStatuses[0].restartCount > 0);
    });
  });

  test("down leaves no process", async () => {
    await kubedrill("down");
    const list = ["sh", "-c", "cat /proc/[0-9]*/comm 2>/dev/null || :"];
    await waitFor("all to end", async () => !/node|nats|sleep|unshare/i.test(await debian.run(list)));
  });

  test("without namespaces too, a program with an odd variable gets its SIGTERM", async () => {
    await kubedrill("up", "--isolation", "none", "--allow-host-commands", "--nodes", "1");
    const container = shellContainer("trap 'exit 42' TERM; echo up; sleep 600 & wait", {
      env: envOf({ "log.level": "debug" }),
      livenessProbe: {
        exec: { command: ["test", "!", "-e", "/tmp/stop"] },
        periodSeconds: 1,
        timeoutSeconds: 30,
        failureThreshold: 1,
      },
    });
    await start(pod("odd", container, { restartPolicy: "Never", terminationGracePeriodSeconds: 30 }));
    await logOf("odd");
    await debian.run(["touch", "/tmp/stop"]);
    expect(await ending("odd")).toMatchObject({ exitCode: 42 });
    await kubedrill("down");
  });
});
