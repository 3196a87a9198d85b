import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { SANDBOX_FAILURE } from "#protocol/messages/start-errors";
import { RpcCode } from "#transport/rpc";
import { waitFor } from "../support/wait.ts";
import { isRoot, TestNode } from "./node.ts";

// Only in the node's own mount namespace. A mount in /etc is what Docker has, and one below /usr what WSL has.
const NESTED = `mount -n --bind /etc/passwd /etc/hosts
mount -n -t tmpfs -o mode=755 scratch /usr/local; cd /usr/local
mkdir -p bin etc lib/python3.12 lib/sdk tool/bin tool/a/b
for file in etc/public lib/libx.so lib/python3.12/os.py lib/sdk/public tool/a/b/public; do echo >$file; done
for file in bin/private lib/private lib/python3.12/private tool/a/b/private; do (umask 077; echo >$file); done
printf '#!/bin/sh\\nfind /usr/local -type f | sort' >tool/bin/list; chmod 755 tool/bin/list
ln -s ../tool/bin/list bin/list`;

const SETTINGS = [
  { name: "as an ordinary user with one id", unprivileged: true },
  ...(isRoot ? [{ name: "as root, with mounts in system folders", setUp: NESTED }] : []),
];

const files = (texts) => ({
  files: Object.entries(texts).map(([path, text]) => ({ path, content: Buffer.from(text), mode: 0o644 })),
});

describe.each(SETTINGS)("namespaces $name", (settings) => {
  let node;
  beforeAll(async () => {
    const cluster = ({ home }) => ({
      images: [
        { match: "mine", command: ["/bin/sh", "app.sh"], directory: home },
        { match: "local", command: ["/usr/local/bin/list"] },
        { match: "local-by-shell", command: ["sh", "-c", "exec list"] },
        { match: "local-with-python", command: ["sh", "-c", "exec list || python3"] },
      ],
    });
    node = await TestNode.start("namespaces", { ...settings, cluster });
    writeFileSync(join(node.home, "diary"), "private");
  });
  afterEach(() => node.removePods());
  afterAll(() => node.stop());

  async function podWith(volumes) {
    const { podUid } = await node.pod();
    for (const [name, source] of Object.entries(volumes))
      await node.call("putVolume", { podUid, name, ...source });
    return podUid;
  }

  test("pods serve one port side by side, and a pod's containers share a network and a name", async () => {
    const serve = "hostname >/tmp/index.html; exec httpd -f -p $PORT -h /tmp";
    const pods = await Promise.all([node.pod(), node.pod()]);
    for (const { podUid } of pods) await node.run(serve, { podUid, ports: [{ number: 80 }] });
    const client = await node.run("sleep 100", { podUid: pods[0].podUid, name: "client" });
    const get = (host) =>
      waitFor(host, async () => {
        const { exitCode, output } = await node.exec(client, `wget -qO- http://${host}/`);
        return exitCode === 0 && output.trim();
      });
    expect(await get("localhost")).toBe(pods[0].name);
    expect(await get(pods[0].name)).toBe(pods[0].name);
    expect(await get(pods[1].ip)).toBe(pods[1].name);
  });

  test("a pod has its own resolver settings and hosts, and may use the node's network", async () => {
    const spec = { resolvConf: "nameserver 10.96.0.10\n", extraHosts: "10.1.2.3\tdb\n", hostNetwork: true };
    const { podUid, ip } = await node.pod(spec);
    const output = await node.output("cat /etc/resolv.conf; grep db /etc/hosts; ip -o address", { podUid });
    expect(output).toContain(spec.resolvConf + spec.extraHosts);
    expect(output).toContain(`${ip}/32`);
  });

  test("a container and its execs have only the default privileges, and see no other process or private file", async () => {
    const script = `grep -E '^(CapEff|Seccomp):' /proc/self/status; whoami
      cat "$SECRET" /etc/shadow /proc/slabinfo 2>/dev/null; ls /run
      ps | grep -c 'container-[r]untime'
      unshare -U true 2>/dev/null || echo confined
      chmod 666 /dev/null 2>/dev/null || echo unchanged`;
    const wanted = "CapEff:\t00000000a80425fb\nSeccomp:\t2\nroot\nlock\n0\nconfined\nunchanged\n";
    const env = [{ name: "SECRET", value: join(node.home, "diary") }];
    expect(await node.output(script, { env })).toBe(wanted);
    expect((await node.exec(await node.run("sleep 100", { env }), script)).output).toBe(wanted);
  });

  test("a container leads a session and a process group of its own", async () => {
    expect(await node.output("cut -d ' ' -f 5,6 /proc/1/stat")).toBe("1 1\n");
  });

  if (settings.setUp) {
    test("a built-in image sees nothing of /usr/local", async () => {
      expect(await node.output("find /usr/local")).toBe("/usr/local\n/usr/local/bin\n");
    });

    test.each(["local", "local-by-shell", "local-with-python"])(
      "of /usr/local, %s sees the public files that it needs",
      async (image) => {
        const packages = image === "local-with-python" ? ["lib/python3.12/os.py"] : [];
        const seen = ["lib/libx.so", ...packages, "tool/a/b/public", "tool/bin/list"];
        expect(await node.output([], { image })).toBe(seen.map((path) => `/usr/local/${path}\n`).join(""));
      },
    );
  }

  test("what a container writes is gone with it, and never reaches the host", async () => {
    const { podUid } = await node.pod();
    const paths = "/etc/kubedrill-test /usr/kubedrill-test /tmp/kubedrill-test /kubedrill-test";
    expect(await node.output(`touch ${paths} && echo written`, { podUid })).toBe("written\n");
    expect(await node.output(`ls ${paths} 2>/dev/null`, { podUid, attempt: 1 })).toBe("");
    expect(paths.split(" ").filter((path) => existsSync(path))).toEqual([]);
  });

  test("a mapped folder is read-only, and the cluster's state stays hidden inside it", async () => {
    writeFileSync(join(node.home, "app.sh"), "ls; touch new 2>/dev/null || echo read-only");
    expect(await node.output([], { image: "mine" })).toBe("app.sh\ndiary\ndist\nread-only\n");
  });

  test("only writable volumes can be written with a read-only root", async () => {
    const podUid = await podWith({ scratch: { emptyDir: {} }, config: { files: files({ a: "1" }) } });
    const mounts = [
      { volume: "scratch", path: "/var/run/my app" },
      { volume: "scratch", path: "/usr/share/deep/er", readOnly: true },
      { volume: "config", path: "/var/run/my app/config" },
    ];
    const script = `for folder in / /tmp /etc /usr/share/deep/er "/run/my app/config" /dev/shm "/run/my app"; do
      touch "$folder/new" 2>/dev/null && echo "$folder"; done; ls /usr/share/deep/er; pwd`;
    expect(await node.output(script, { podUid, mounts, readOnlyRoot: true, workingDir: "/work/here" })).toBe(
      "/dev/shm\n/run/my app\nconfig\nnew\n/work/here\n",
    );
  });

  test("a volume's files change under a running container, except through a subPath", async () => {
    const podUid = await podWith({ config: { files: files({ "dir/a": "old", gone: "" }) } });
    const mounts = [
      { volume: "config", path: "/config" },
      { volume: "config", path: "/etc/single", subPath: "dir/a" },
    ];
    const container = await node.run("sleep 100", { podUid, mounts });
    await node.call("putVolume", { podUid, name: "config", files: files({ "dir/a": "new" }) });
    const { output } = await node.exec(container, "ls /config; cat /config/dir/a /etc/single");
    expect(output).toBe("dir\nnewold");
  });

  test("a link in a volume leads neither a subPath nor a mount point out of it", async () => {
    const outside = join(node.state, "outside");
    mkdirSync(outside, { mode: 0o777 });
    const podUid = await podWith({ scratch: { emptyDir: {} } });
    const whole = { volume: "scratch", path: "/data" };
    await node.output(["ln", "-s", outside, "/data/link"], { podUid, mounts: [whole] });

    await expect(
      node.run("true", { podUid, name: "sub", mounts: [{ ...whole, subPath: "link/made" }] }),
    ).rejects.toMatchObject({
      code: RpcCode.FAILED_PRECONDITION,
      message: expect.stringContaining("subPath"),
    });
    const mounts = [whole, { volume: "scratch", path: "/data/link/made" }];
    expect((await node.run("true", { podUid, name: "nested", mounts })).exit.reason).toBe("StartError");
    expect(readdirSync(outside)).toEqual([]);
  });

  test("a subPath that its volume lacks is a folder, which cannot cover a file", async () => {
    const podUid = await podWith({ config: { files: files({ a: "1" }) } });
    const mounts = [{ volume: "config", path: "/etc/passwd", subPath: "typo" }];
    expect((await node.run("true", { podUid, mounts })).exit).toMatchObject({
      reason: "StartError",
      message: expect.stringContaining('cannot put a folder at "/etc/passwd": not a directory'),
    });
  });

  test("a program needs no shell or tool in its container", async () => {
    const podUid = await podWith({ nothing: { emptyDir: {} } });
    const container = await node.run(["echo", "ran"], {
      podUid,
      mounts: [{ volume: "nothing", path: "/usr/bin" }],
    });
    await node.logged(container, "ran");
  });

  test("a probe that cannot get into its container is an error, and no exit code", async () => {
    const container = await node.run("rmdir /work; echo gone; sleep 100", { workingDir: "/work" });
    await node.logged(container, "gone");
    await expect(node.exec(container, "true")).rejects.toThrow(SANDBOX_FAILURE);
  });

  test("the termination message is the file's end, and the file cannot become a link", async () => {
    const diary = join(node.home, "diary");
    const script = `ln -sf "${diary}" /dev/termination-log; seq 5000 >/dev/termination-log`;
    const container = await node.run(script, { terminationMessagePath: "/dev/termination-log" });
    const { message } = await node.exitOf(container);
    expect([message.length, message.slice(-5)]).toEqual([4096, "5000\n"]);
    expect(readFileSync(diary, "utf8")).toBe("private");
  });

  const routes = async () => (await node.onNode("ip", "route")).match(/^\S+ dev pod-\d+/gm) ?? [];

  test("removed pods leave no link, namespace or file", async () => {
    const { podUid, ip } = await node.pod();
    await node.call("putVolume", { podUid, name: "scratch", emptyDir: {} });
    const uts = (await node.exec(await node.run("sleep 100", { podUid }), "readlink /proc/1/ns/uts")).output;
    const [link] = /pod-\d+/.exec(await node.onNode("ip", "route", "show", ip));
    const list = `grep -w "$1" /proc/net/dev; ls -l /proc/*/fd 2>/dev/null | grep -F "$2"; ls /run/kubedrill/pods; ls "$0"`;
    const folder = join(node.launch.directory, "runtime/pods");
    const traces = () => node.onNode("sh", "-c", list, folder, link, uts.trim());
    expect(await traces()).toMatch(new RegExp(`${link}:[^]*uts:`));
    // One that was made later could get the number of the pod's namespace.
    await waitFor("a spare", async () => (await routes()).length === 2);
    await node.removePods();
    expect(await traces()).toBe("");
  });

  test("the sandbox that an idle node makes ahead becomes its next pod's, and ends with the runtime", async () => {
    const [spare] = await waitFor("a spare", async () => (await routes()).length === 1 && routes());
    const { podUid, ip, name } = await node.pod();
    expect(await routes()).toContain(spare);
    expect(spare.split(" ")[0]).toBe(ip);
    expect(await node.output("hostname; hostname -i", { podUid })).toBe(`${name}\n${ip}\n`);

    await waitFor("the next spare", async () => (await routes()).length === 2);
    await node.killRuntime();
    await waitFor("both links to go", async () => (await routes()).length === 0);
    await node.startRuntime();
  });

  test("a container is reported as listening only once it waits on all its ports, alone in its pod", async () => {
    const serve = "exec httpd -f -p 80";
    const run = (script, spec) => node.run(script, { listeningWatchMs: 60_000, ...spec });
    const isListening = ({ id }) => node.containers.get(id)?.listening;
    const sibling = await node.run(serve);
    const others = await Promise.all([
      run("httpd -p 80; echo up; sleep 100", { ports: [{ number: 80 }, { number: 81 }] }),
      run("httpd -p 80; echo up; while :; do :; done", { resources: { cpuLimitMillis: 100 } }),
      run("echo up; sleep 100", { podUid: sibling.podUid, name: "other" }),
    ]);
    for (const other of others) await node.logged(other, "up");
    const server = await run(serve);
    await waitFor("the server", () => isListening(server), { intervalMs: 10 });
    expect(others.filter(isListening)).toEqual([]);
  });
});
