import { createHash, randomBytes } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PassThrough, Readable } from "node:stream";
import { Exec, KubeConfig, PortForward } from "@kubernetes/client-node";
import { beforeAll, describe, expect, test } from "vitest";
import { useCluster } from "../support/cluster.ts";
import {
  deployment,
  envOf,
  isReady,
  PAUSE,
  pod,
  service,
  shellContainer,
  webContainer,
} from "../support/objects.ts";
import { podWhen, waitFor } from "../support/wait.ts";
import { exchangeBytes, forwardPort, kubectlInTerminal, startKubectl, TRANSPORTS } from "./clients.ts";

const cluster = useCluster({}, "--nodes", "1");
const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");
const exec = (env, input, ...args) =>
  cluster.tryKubectl("exec", ...args, { input, env: { ...cluster.env, ...env } });

const podNamed = (name) => cluster.api.get("pods", name, "default");

async function startPod(...args) {
  await cluster.apply("default", pod(...args));
  await podWhen(cluster, "default", args[0], isReady);
}

beforeAll(async () => {
  const billing = webContainer({ image: "example.com/billing:2", env: envOf({ REGION: "north" }) });
  await cluster.apply(
    "default",
    pod("box", shellContainer("sleep 1000", { env: envOf({ WHO: "me" }) })),
    pod("bare", PAUSE),
    deployment("web", { replicas: 1, container: billing }),
    service("web"),
  );
  await cluster.kubectl("wait", "--for=condition=Available", "deploy/web", "--timeout=100s");
  await cluster.kubectl("wait", "--for=condition=Ready", "pod/box", "pod/bare", "--timeout=100s");
});

describe.concurrent.each(TRANSPORTS)("kubectl over %s", (transport, env) => {
  const suffix = transport.toLowerCase();

  test("exec keeps stdout, stderr and the exit code apart", async () => {
    const result = await exec(
      env,
      "",
      "box",
      "--",
      "sh",
      "-c",
      "echo $WHO $(hostname); echo bad >&2; exit 7",
    );
    expect(result).toEqual({
      code: 7,
      stdout: "me box\n",
      stderr: "bad\ncommand terminated with exit code 7\n",
    });
  });

  test("exec passes 8 MiB to a reader that starts late, and then its end", async () => {
    const bytes = randomBytes(8 * 2 ** 20);
    const { stdout } = await exec(env, bytes, "-i", "box", "--", "sh", "-c", "sleep 1; sha256sum");
    expect(stdout).toBe(`${sha256(bytes)}  -\n`);
  });

  test("cp copies a folder in and out", async () => {
    const [from, to] = [join(cluster.home, `from-${suffix}`), join(cluster.home, `to-${suffix}`)];
    const bytes = randomBytes(5 * 2 ** 20);
    mkdirSync(from);
    writeFileSync(join(from, "a b.bin"), bytes);
    await cluster.kubectl("cp", from, `box:/tmp/${suffix}`, { env: { ...cluster.env, ...env } });
    await cluster.kubectl("cp", `box:/tmp/${suffix}`, to, { env: { ...cluster.env, ...env } });
    expect(sha256(readFileSync(join(to, "a b.bin")))).toBe(sha256(bytes));
  });

  test("exec -it has a size that follows ours, job control and Ctrl-C", async (context) => {
    const shell = await kubectlInTerminal(cluster, context, env, "exec", "-it", "box", "--", "sh");
    await shell.shows(/[$#] /);
    shell.type("stty size; while [ \"$(stty size)\" = '30 100' ]; do sleep 0.1; done; stty size\r");
    await shell.shows(/^30 100\r/m);
    shell.terminal.resize(120, 40);
    await shell.shows(/^40 120\r/m);
    shell.type("sh -c 'echo asleep; exec sleep 1000'\r");
    await shell.shows(/^asleep\r/m);
    shell.type("\x03");
    await shell.shows(/\^C[^]*[$#] /);
    shell.type("exit $?\r");
    expect(await shell.exited).toBe(130);
    expect(shell.text).not.toContain("job control");
  });

  test("run -it --rm gives a shell, its exit code, and no pod afterwards", async (context) => {
    const name = `shell-${suffix}`;
    const args = ["run", name, "-it", "--rm", "--restart=Never", "--image=busybox"];
    const shell = await kubectlInTerminal(cluster, context, env, ...args);
    await shell.shows(/pressing enter/);
    shell.type("echo $((6 * 7)) $$ >/dev/tty\r");
    await shell.shows(/^42 1\r/m);
    shell.type("exit 3\r");
    expect(await shell.exited).toBe(3);
    expect(await podNamed(name)).toBeUndefined();
  });

  test("run -i passes input and its end to the container", async () => {
    const args = ["run", `sum-${suffix}`, "-i", "--rm", "-q", "--restart=Never", "--image=busybox", "--"];
    const options = { input: "a\nb\n", env: { ...cluster.env, ...env } };
    const result = await cluster.tryKubectl(...args, "sh", "-c", "wc -l; echo done >&2", options);
    expect(result).toMatchObject({ code: 0, stdout: "2\n", stderr: expect.stringContaining("done\n") });
  });

  test("port-forward reaches a pod, a Service and a Deployment", async (context) => {
    const [{ metadata }] = await cluster.api.list("pods", "default", "app=web");
    for (const [target, port] of [
      [metadata.name, 8080],
      ["svc/web", 80],
      ["deploy/web", "http"],
    ]) {
      const forward = await forwardPort(cluster, context, env, target, port);
      const ask = async () => (await fetch(`http://127.0.0.1:${forward.port}/`)).text();
      for (const page of await Promise.all([ask(), ask(), ask()])) expect(page).toContain(metadata.name);
    }
  });

  test("port-forward carries a greeting, passes a half-close, and names a closed port", async (context) => {
    const name = `echo-${suffix}`;
    const script = "exec nc -ll -p 7000 -e sh -c 'echo hello; cat'";
    await startPod(name, shellContainer(script));
    await waitFor("its port", async () =>
      (await exec(env, "", name, "--", "netstat", "-ltn")).stdout.includes("7000"),
    );
    const bytes = randomBytes(4 * 2 ** 20);
    const { port } = await forwardPort(cluster, context, env, name, 7000);
    expect(sha256(await exchangeBytes(port, bytes))).toBe(
      sha256(Buffer.concat([Buffer.from("hello\n"), bytes])),
    );

    const closed = await forwardPort(cluster, context, env, name, 7001);
    await exchangeBytes(closed.port, "").catch(() => {});
    await closed.shows(/failed to connect to localhost:7001 in the pod: connection refused/);
  });
});

describe.concurrent("exec", () => {
  test("can open /dev/stdin after the input has ended", async () => {
    const { stdout } = await exec({}, "text", "-i", "box", "--", "sh", "-c", "sleep 0.3; cat /dev/stdin");
    expect(stdout).toBe("text");
  });

  test("ends with its command, though a child keeps the output open", async () => {
    const result = await exec({}, "", "box", "--", "sh", "-c", "sleep 1000 & echo started; kill -9 $$");
    expect(result).toEqual({
      code: 137,
      stdout: "started\n",
      stderr: "command terminated with exit code 137\n",
    });
  });

  test("holds up a command whose client does not read, and loses nothing", async (context) => {
    const script = "head -c 64000000 /dev/zero; touch /tmp/written";
    const client = await startKubectl(cluster, context, {}, "exec", "box", "--", "sh", "-c", script);
    let bytes = 0;
    client.child.stdout.removeAllListeners("data").pause();
    await waitFor(
      "its first output",
      () => client.child.stdout.read(0) ?? client.child.stdout.readableLength,
    );
    expect((await exec({}, "", "box", "--", "sh", "-c", "sleep 3; test -e /tmp/written")).code).toBe(1);
    client.child.stdout.on("data", (data) => (bytes += data.length)).resume();
    expect([await client.exited, bytes]).toEqual([0, 64_000_000]);
  });

  test("hangs up the terminal of a client that vanishes", async (context) => {
    const script = "trap 'touch /tmp/hung-up; exit' HUP; echo waiting; while :; do sleep 0.1; done";
    const client = await kubectlInTerminal(
      cluster,
      context,
      {},
      "exec",
      "-it",
      "box",
      "--",
      "sh",
      "-c",
      script,
    );
    await client.shows(/waiting/);
    client.terminal.kill("SIGKILL");
    await waitFor(
      "the hang-up",
      async () => (await exec({}, "", "box", "--", "ls", "/tmp/hung-up")).code === 0,
    );
  });

  test("into a stand-in says so, and has the manifest's variables and the pod's network", async () => {
    const script = "echo $REGION; wget -qO /dev/null http://web/ && echo reached";
    const { stdout, stderr } = await exec({}, "", "deploy/web", "--", "sh", "-c", script);
    expect(stdout).toBe("north\nreached\n");
    expect(stderr).toContain("a stand-in runs in place of example.com/billing:2");
  });

  test.for([
    ["box", "nonesuch", 'exec: "nonesuch": executable file not found in $PATH'],
    ["box", "/etc/passwd", "permission denied"],
    ["bare", "sh", 'exec: "sh": executable file not found in $PATH'],
  ])("in %s of %s fails with its cause", async ([name, program, message]) => {
    expect(await exec({}, "", name, "--", program)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(message),
    });
  });

  test("without an upgrade is a bad request", async () => {
    const path = "/api/v1/namespaces/default/pods/box/exec?command=true&stdout=1";
    expect((await cluster.tryKubectl("get", "--raw", path)).stderr).toContain("Upgrade request required");
  });
});

describe.concurrent("client-node", () => {
  function config() {
    const loaded = new KubeConfig();
    loaded.loadFromFile(cluster.kubeconfig);
    return loaded;
  }

  test("Exec sends input, and gets output and a status", async () => {
    const [stdout, stderr] = [new PassThrough(), new PassThrough()];
    const command = ["sh", "-c", "tr a-z A-Z; echo oh >&2; exit 4"];
    const stdin = Readable.from([Buffer.from("abc")]);
    const status = await new Promise((resolve, reject) => {
      new Exec(config())
        .exec("default", "box", "app", command, stdout, stderr, stdin, false, resolve)
        .catch(reject);
    });
    expect(status, status.message).toMatchObject({
      reason: "NonZeroExitCode",
      details: { causes: [{ message: "4" }] },
    });
    expect([String(stdout.read()), String(stderr.read())]).toEqual(["ABC", "oh\n"]);
  });

  test("Exec gets all that a command wrote to its terminal", async () => {
    let text = "";
    const stdout = new PassThrough().on("data", (data) => (text += data));
    await new Promise((resolve, reject) => {
      new Exec(config())
        .exec("default", "box", "app", ["seq", "30000"], stdout, null, null, true, resolve)
        .catch(reject);
    });
    expect(text.split("\r\n").slice(-2)).toEqual(["30000", ""]);
    expect(text.split("\r\n").length).toBe(30_001);
  });

  test("Exec with a wrong credential is refused", async () => {
    const wrong = config();
    wrong.users = wrong.users.map((user) => ({ ...user, token: "wrong" }));
    const call = new Exec(wrong).exec(
      "default",
      "box",
      "app",
      ["true"],
      new PassThrough(),
      null,
      null,
      false,
    );
    await expect(call).rejects.toMatchObject({ message: expect.stringContaining("401") });
  });

  test("PortForward carries a request", async () => {
    const [{ metadata }] = await cluster.api.list("pods", "default", "app=web");
    const [input, output] = [new PassThrough(), new PassThrough()];
    let text = "";
    output.on("data", (data) => (text += data));
    await new PortForward(config()).portForward("default", metadata.name, [8080], output, null, input);
    input.write("GET / HTTP/1.0\r\n\r\n");
    await waitFor("the page", () => text.includes(metadata.name));
    expect(text).toMatch(/^HTTP\/1.1 200 /);
  });
});

describe.concurrent("logs and attach", () => {
  test("-f follows to the container's end, and the other flags select", async (context) => {
    const script = "echo one; echo two; until [ -e /tmp/go ]; do sleep 0.1; done; echo three";
    await startPod("talker", shellContainer(script), { restartPolicy: "Never" });
    const follower = await startKubectl(cluster, context, {}, "logs", "-f", "talker");
    await follower.shows(/two/);
    await exec({}, "", "talker", "--", "touch", "/tmp/go");
    expect([await follower.exited, follower.text]).toEqual([0, "one\ntwo\nthree\n"]);

    const logs = (...flags) => cluster.kubectl("logs", ...flags);
    expect(await logs("talker", "--tail=1", "--timestamps")).toMatch(/^\d{4}-\S+\.\d{9}Z three\n$/);
    expect(await logs("talker", "--limit-bytes=5", "--since=1h")).toBe("one\nt");
    expect(await logs("talker", "--since-time=2999-01-01T00:00:00Z")).toBe("");
    expect(await logs("-l", "app=talker", "--all-containers", "--prefix", "--tail=1")).toBe(
      "[pod/talker/app] three\n",
    );
  });

  test("a container outlives a client that detaches, and --previous shows its last run", async () => {
    const script = 'while read -r line; do echo "got $line"; [ "$line" != die ] || exit 1; done';
    await startPod("reader", shellContainer(script, { stdin: true }));
    for (const input of ["first\n", "die\n"]) await cluster.kubectl("attach", "-i", "reader", { input });
    expect(await waitFor("a restart", () => cluster.kubectl("logs", "--previous", "reader"))).toBe(
      "got first\ngot die\n",
    );
  });
});

describe.concurrent("debug", () => {
  test("adds a container that shares the pod's network, runs once, and leaves the pod ready", async () => {
    await startPod("patient", webContainer());
    const args = [
      "debug",
      "patient",
      "-i",
      "-q",
      "--image=busybox",
      "--profile=general",
      "-c",
      "look",
      "--target=app",
    ];
    await cluster.tryKubectl(...args, { input: "wget -qO- localhost:8080; cat /proc/1/cmdline; exit 5\n" });
    const ended = await podWhen(
      cluster,
      "default",
      "patient",
      ({ status }) => status.ephemeralContainerStatuses?.[0].state.terminated,
    );
    expect(ended.status.ephemeralContainerStatuses).toMatchObject([
      { name: "look", restartCount: 0, ready: false, state: { terminated: { exitCode: 5 } } },
    ]);
    expect(isReady(ended)).toBe(true);
    expect(await cluster.kubectl("logs", "patient", "-c", "look")).toMatch(/patient[^]*stand-in/);

    const patch = (...ephemeralContainers) => {
      const url = "/api/v1/namespaces/default/pods/patient/ephemeralcontainers";
      const { resourceVersion: _any, ...metadata } = ended.metadata;
      const input = JSON.stringify({ ...ended, metadata, spec: { ...ended.spec, ephemeralContainers } });
      return cluster.tryKubectl("replace", "--raw", url, "-f", "-", { input });
    };
    const refused = await patch({ name: "app", image: "busybox", ports: [{ containerPort: 1 }] });
    expect(refused.stderr).toContain('name: Duplicate value: "app"');
    expect(refused.stderr).toContain("ports: Forbidden: cannot be set for an Ephemeral Container");
    expect(refused.stderr).toContain('existing ephemeral containers "look" may not be removed');
  });
});

describe.concurrent("proxy subresources", () => {
  const raw = (path) => cluster.tryKubectl("get", "--raw", `/api/v1/namespaces/default/${path}`);

  test("reach a pod and a Service", async () => {
    const [{ metadata }] = await cluster.api.list("pods", "default", "app=web");
    for (const path of [
      `pods/${metadata.name}/proxy/`,
      `pods/${metadata.name}:8080/proxy/a?b`,
      "services/web:80/proxy/",
    ]) {
      expect((await raw(path)).stdout).toContain(metadata.name);
    }
  });

  test("pass the path on, and keep the credential from the pod", async () => {
    const reply =
      'printf "HTTP/1.0 200 OK\\r\\n\\r\\n"; while read -r l && [ ${#l} -gt 1 ]; do echo "$l"; done';
    await startPod("mirror", {
      ...shellContainer(""),
      command: ["nc", "-ll", "-p", "80", "-e", "sh", "-c", reply],
    });
    const text = await waitFor("an answer", async () => (await raw("pods/mirror/proxy/a/b/?c=d")).stdout);
    expect(text).toMatch(/^GET \/a\/b\/\?c=d HTTP/);
    expect(text).not.toMatch(/authorization/i);
  });

  test("fail for a port that nothing serves", async () => {
    expect((await raw("pods/box:81/proxy/")).stderr).toContain("connection refused");
    expect((await raw("services/web:81/proxy/")).stderr).toContain(
      'no service port 81 found for service "web"',
    );
  });
});
