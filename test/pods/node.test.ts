import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { TestCluster } from "../support/cluster.ts";
import { IDLE, pod, shellContainer } from "../support/objects.ts";
import { processTree } from "../support/processes.ts";
import { Space, statusOf, until } from "../support/space.ts";
import { waitFor } from "../support/wait.ts";
import { scratchHome } from "./scratch-home.ts";

const cluster = new TestCluster();
const home = scratchHome(cluster, { diary: "private", "project/code": "original" });
const database = createServer((_, response) => response.end("rows\n"));

beforeAll(async () => {
  await once(database.listen(0, "127.0.0.1"), "listening");
  const images = [
    { match: "mine", command: ["sh"], directory: join(home, "project"), useManifestCommand: true },
  ];
  await cluster.up({ nodes: [{ maxProcesses: 256 }], images, hostPorts: [database.address().port] });
});
afterAll(() => {
  database.close();
  return cluster.dispose();
});

const pidsOfComponents = async () => (await cluster.status()).components.flatMap(({ pid }) => pid ?? []);

/** A manifest that asks for all the access that it can. */
const PRIVILEGED = {
  container: { image: "mine", securityContext: { privileged: true, runAsUser: 0 } },
  spec: { hostPID: true, hostNetwork: true },
};

describe.concurrent.each([
  { name: "an ordinary pod", container: { image: "mine" }, spec: {} },
  { name: "a privileged pod on the node's network", ...PRIVILEGED },
])("$name", ({ container, spec }) => {
  const run = (script, overrides) =>
    new Space(cluster).run("try", script, { ...container, ...overrides }, spec);

  test("reads its mapped folder, but changes no host file and sees no other", async () => {
    const hidden = [join(home, "diary"), cluster.kubeconfig, join(dirname(cluster.kubeconfig), "nats.conf")];
    for (const file of hidden) expect(readFileSync(file, "utf8")).not.toBe("");
    const script = `exec 2>/dev/null; cat code; echo; cat ${hidden.join(" ")}
      for file in code ${hidden[0]}; do (echo changed >$file); rm -f $file; done; echo tried`;
    expect(await run(script)).toEqual(["original", "tried"]);
    expect(readFileSync(join(home, "project/code"), "utf8")).toBe("original");
    expect(readFileSync(hidden[0], "utf8")).toBe("private");
  });

  test("sees and signals no component", async () => {
    const before = await pidsOfComponents();
    const script = `for pid in ${before.join(" ")}; do kill -0 $pid 2>/dev/null && echo $pid; done; echo /proc/[0-9]*`;
    expect(await run(script)).toEqual(["/proc/1"]);
  });

  test("cannot reach the store, and the bus turns it away", async () => {
    const script = `for address in "127.0.0.1 2379" "10.200.0.1 2379" "10.200.0.1 4222"; do
        nc -z -w 20 $address 2>/dev/null && echo open || echo closed
      done
      bash -c 'exec 3<>/dev/tcp/10.200.0.1/4222; printf "CONNECT {}\\r\\nPING\\r\\n" >&3; sed -n "2{p;q}" <&3' | tr -d '\\r'`;
    expect(await run(script, { image: "busybox" })).toEqual([
      "closed",
      "closed",
      "open",
      "-ERR 'Authorization Violation'",
    ]);
  });
});

describe.concurrent("a pod", () => {
  test("is warned that hostPID is ignored", async () => {
    const input = JSON.stringify(
      pod("greedy", shellContainer("true", PRIVILEGED.container), PRIVILEGED.spec),
    );
    const { stderr } = await cluster.tryKubectl("create", "--dry-run=server", "-f", "-", { input });
    expect(stderr).toMatch(/Warning: .*ignores hostPID$/m);
  });

  test("reaches a port of the host that the cluster file names, by name", async () => {
    const script = `wget -T 20 -qO- http://host.kubedrill.internal:${database.address().port}`;
    expect(await new Space(cluster).run("client", script)).toEqual(["rows"]);
  });

  test("that forks or logs past its limit harms no component", async () => {
    const before = await pidsOfComponents();
    const space = new Space(cluster);
    const [lines] = await Promise.all([
      space.run("logs", `echo first; yes ${"x".repeat(999)} | head -n 22000; echo last`),
      space.run("forks", "for i in `seq 300`; do sleep 100 & done; wait"),
    ]);
    expect([lines.includes("first"), lines.at(-1)]).toEqual([false, "last"]);
    expect(lines.length).toBeLessThan(21_000);
    expect(statusOf(await space.get("pods", "forks")).state.terminated).toMatchObject({
      exitCode: 137,
      message: expect.stringContaining("more than 256 processes"),
    });
    expect(await pidsOfComponents()).toEqual(before);
  });
});

test("without their agent containers run on within their limits, and the next agent adopts them", async () => {
  // The script goes on when this server, on the host, says so.
  let agentIsDown = false;
  let asked = false;
  database.removeAllListeners("request").on("request", ({ url }, response) => {
    asked ||= url === "/after";
    response.writeHead(agentIsDown ? 200 : 503).end();
  });
  const call = (path) => `wget -qO- http://10.200.0.2:${database.address().port}${path} 2>/dev/null`;
  const waitForOutage = until(call("/"));
  const hog = `${waitForOutage}; dd if=/dev/zero bs=64M count=1 | sleep 600`;
  const space = await Space.of(
    cluster,
    pod("steady", shellContainer(`${waitForOutage}; echo alone; ${call("/after")}; ${IDLE}`)),
    pod("hog", shellContainer(hog, { resources: { limits: { memory: "32Mi" } } }), {
      restartPolicy: "Never",
    }),
  );
  const [steady] = await Promise.all([space.ready("steady"), space.ready("hog")]);
  const supervisor = (await cluster.component("supervisor")).pid;
  const hogLives = () => processTree(supervisor).some(({ args }) => args.includes("bs=64M"));
  expect(hogLives()).toBe(true);

  await cluster.kubedrill("kill", "node-agent/node-1");
  agentIsDown = true;
  await waitFor("one to go on, and the other to be killed", () => asked && !hogLives());
  await cluster.kubedrill("start", "node-agent/node-1");

  expect(statusOf(await space.finished("hog")).state.terminated.reason).toBe("OOMKilled");
  expect(await space.log("steady")).toBe("alone\n");
  expect(statusOf(await space.get("pods", "steady"))).toEqual(statusOf(steady));
  expect((await space.remove("steady")).last.status.phase).toBe("Succeeded");
});
