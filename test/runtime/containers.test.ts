import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { ExecPurpose } from "#proto/node";
import { RpcCode } from "#transport/rpc";
import { ISOLATIONS } from "../support/cluster.ts";
import { processesWith, uniqueSeconds } from "../support/processes.ts";
import { waitFor } from "../support/wait.ts";
import { TestNode } from "./node.ts";

describe.each(ISOLATIONS)("with isolation %s", (mode) => {
  let node;
  beforeAll(async () => {
    node = await TestNode.start(mode, { unprivileged: true });
  });
  afterEach(() => node.removePods());
  afterAll(() => node.stop());

  test.each([
    { script: "true", code: 0, reason: "Completed" },
    { script: "exit 7", code: 7, reason: "Error" },
  ])("`$script` ends with $code and $reason", async ({ script, code, reason }) => {
    expect(await node.exitOf(await node.run(script))).toMatchObject({ code, reason });
  });

  test.each([
    { program: "no-such-program", problem: "executable file not found in $PATH" },
    { program: "/no/such", problem: "stat /no/such: no such file or directory" },
    { program: "/etc/passwd", problem: "permission denied" },
  ])("$program is a StartError", async ({ program, problem }) => {
    const { exit } = await node.run([program]);
    expect(exit).toMatchObject({ code: 128, reason: "StartError" });
    expect(exit.message).toContain(`exec: "${program}": ${problem}`);
  });

  test("arguments and variables arrive untouched", async () => {
    const value = `a b\n'"$HOME \${V0} \\_ #`;
    const env = ["PLAIN", "log.level"].map((name) => ({ name, value }));
    const output = await node.output(["env"], { env });
    for (const { name } of env) expect(output).toContain(`${name}=${value}\n`);
    expect(await node.output(["printf", "%s|", value, "", "-i"])).toBe(`${value}||-i|`);
  });

  test("starting the same attempt again gives the same container", async () => {
    const first = await node.run("sleep 100");
    const { podUid } = first;
    expect((await node.run("sleep 100", { podUid })).id).toBe(first.id);
    expect((await node.run("sleep 100", { podUid, attempt: 1 })).id).not.toBe(first.id);
  });

  test("a stop sends SIGTERM, and a second one brings the SIGKILL forward", async () => {
    const container = await node.run("trap 'echo term' TERM; echo up; while :; do sleep 100 & wait; done");
    await node.logged(container, "up");
    const patient = node.call("stopContainer", { id: container.id, graceMs: 3_600_000 });
    await node.logged(container, "term");
    await node.call("stopContainer", { id: container.id, graceMs: 10 });
    expect((await patient).exit).toMatchObject({ code: 137, reason: "Error" });
    expect(await node.logs(container)).toBe("up\nterm\n");
  });

  test("a program with no handler dies of SIGTERM, unless it is PID 1", async () => {
    const container = await node.run("echo up; exec sleep 100");
    await node.logged(container, "up");
    const { exit } = await node.call("stopContainer", { id: container.id, graceMs: 500 });
    expect(exit.code).toBe(mode === "none" ? 143 : 137);
  });

  test("its other processes end with its first", async () => {
    const seconds = uniqueSeconds();
    await node.exitOf(await node.run(`sleep ${seconds} & exit 0`));
    await waitFor("the child to be gone", () => processesWith(seconds).length === 0);
  });

  test("exec has the container's variables, and gives its code and bounded output", async () => {
    const container = await node.run("sleep 100", { env: [{ name: "WHO", value: "me" }] });
    expect(await node.exec(container, "echo $WHO; echo bad >/dev/stderr; exit 3")).toEqual({
      exitCode: 3,
      output: "me\nbad\n",
      timedOut: false,
    });
    expect((await node.exec(container, "yes | head -c 1000000")).output).toHaveLength(10 * 1024);
  });

  test("an exec that times out or is cancelled is killed", async () => {
    const container = await node.run("sleep 100");
    const seconds = uniqueSeconds();
    const script = `sleep ${seconds}; true`;
    expect((await node.exec(container, script, { timeoutMs: 200 })).timedOut).toBe(true);
    await waitFor("the command to be gone", () => processesWith(seconds).length === 0);

    const caller = new AbortController();
    const call = node.exec(container, script, {}, { signal: caller.signal });
    await waitFor("the command to run", () => processesWith(seconds).length > 0);
    caller.abort();
    await expect(call).rejects.toMatchObject({ code: RpcCode.CANCELLED });
    await waitFor("the command to be gone", () => processesWith(seconds).length === 0);
  });

  test("the stand-in serves its port, and answers exec probes itself", async () => {
    const container = await node.run([], { image: "example.com/shop:1", ports: [{ number: 80 }] });
    const probe = await node.exec(container, "exit 1", { purpose: ExecPurpose.LIVENESS_PROBE });
    expect(probe.exitCode).toBe(0);
    const { ip, loopbackPorts } = node.sandboxes.get(container.podUid);
    const url = mode === "none" ? `http://127.0.0.1:${loopbackPorts[80]}/` : `http://${ip}/`;
    await waitFor("an answer", () => node.onNode(node.launch.busybox, "wget", "-qO-", url));
  });

  test("logs keep the order of both streams, and can be tailed, stamped and followed", async () => {
    const container = await node.run(
      "trap 'printf last; exit' TERM; echo one; echo two >/dev/stderr; echo three; sleep 100 & wait",
    );
    await node.logged(container, "three");
    expect(await node.logs(container, { tailLines: 2 })).toBe("two\nthree\n");
    expect(await node.logs(container, { tailLines: 1, timestamps: true })).toMatch(
      /^\d{4}\S+\.\d{9}Z three\n$/,
    );
    const followed = node.logs(container, { follow: true });
    await node.call("stopContainer", { id: container.id, graceMs: 10_000 });
    expect(await followed).toBe("one\ntwo\nthree\nlast");
  });

  test("a flood of logs is rotated, and its end is kept", async () => {
    const text = await node.output("yes 0123456789abcde | head -c 24000000; echo end");
    expect(text.length).toBeLessThan(21 * 2 ** 20);
    expect(text.slice(0, 16) + text.slice(-20)).toBe("0123456789abcde\n0123456789abcde\nend\n");
  });

  test("a stopped sandbox keeps logs and statuses; a removed one does not", async () => {
    const container = await node.run("echo up; sleep 100");
    const { podUid } = container;
    await node.logged(container, "up");
    await node.call("stopSandbox", { podUid });
    expect((await node.exitOf(container)).code).toBe(137);
    await waitFor("the report", () => !node.sandboxes.get(podUid).running);
    expect(await node.logs(container)).toBe("up\n");
    await node.call("removeSandbox", { podUid });
    await expect(node.logs(container)).rejects.toMatchObject({ code: RpcCode.NOT_FOUND });
  });

  test("names that would lead out of the node's folder are refused", async () => {
    const { podUid } = await node.pod();
    const invalid = { code: RpcCode.INVALID_ARGUMENT };
    await expect(node.pod({ podUid: "../x" })).rejects.toMatchObject(invalid);
    await expect(node.call("putVolume", { podUid, name: "..", emptyDir: {} })).rejects.toMatchObject(invalid);
  });

  test("containers die with the runtime, stopped ones too, and the next runtime starts clean", async () => {
    const seconds = uniqueSeconds();
    const sleepers = () => processesWith(seconds).filter(({ args }) => args.startsWith("sleep"));
    await node.run(`sleep ${seconds} & setsid sleep ${seconds} & wait`);
    await waitFor("both to run", () => sleepers().length === 2);
    process.kill(sleepers()[0].pid, "SIGSTOP");
    await node.call("usage");
    const oldAddresses = [...node.sandboxes.values()].map(({ ip }) => ip);

    await node.killRuntime();
    await waitFor("them to be gone", () => processesWith(seconds).length === 0);
    await node.startRuntime();
    const { podUid, ip } = await node.pod();
    expect(await node.output("echo again", { podUid })).toBe("again\n");
    expect(oldAddresses).not.toContain(ip);
    expect(node.sandboxes.size).toBe(1);
  });
});

test("without namespaces, a manifest's command is refused unless it is allowed", async ({
  onTestFinished,
}) => {
  const node = await TestNode.start("none", {
    cluster: () => ({ allowHostCommands: false, images: [{ match: "mine", command: ["sleep", "100"] }] }),
  });
  onTestFinished(() => node.stop());
  const refusal = {
    code: RpcCode.FAILED_PRECONDITION,
    message: expect.stringContaining("--allow-host-commands"),
  };
  await expect(node.run("true")).rejects.toMatchObject(refusal);
  await expect(node.exec(await node.run([], { image: "mine" }), "true")).rejects.toMatchObject(refusal);
});
