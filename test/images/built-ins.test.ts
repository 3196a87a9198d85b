import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { provideTool } from "#toolbox/provide";
import { testFolder } from "../support/folders.ts";
import { soon, startContainer, startServer } from "./containers.ts";

const agnhost = (line) => startServer({ image: "e2e-test-images/agnhost:2.40", args: line.split(" ") });

describe("agnhost", () => {
  test("liveness turns unhealthy after ten seconds", async () => {
    const app = await agnhost("liveness");
    expect(await app.get(8080, "/healthz")).toEqual({ status: 200, body: "ok" });
    await soon("a 500", async () => (await app.get(8080, "/healthz")).status === 500);
    expect(parseFloat((await app.get(8080, "/started")).body)).toBeGreaterThan(10);
  });

  test("netexec answers, and says what it leaves out", async () => {
    const app = await agnhost("netexec --http-port=90");
    expect(await app.get(90, "/echo?msg=a%20b&code=418")).toEqual({ status: 418, body: "a b" });
    expect((await app.get(90, "/hostname")).body).toBe("web-1");
    expect(await app.sendUdp(8081, "echo hello")).toBe("hello");
    expect((await app.get(90, "/shell?cmd=true")).status).toBe(501);
    await app.get(90, "/exit?code=7");
    expect(await app.exited).toBe(7);
  });

  test("serve-hostname does so over HTTP, TCP and UDP", async () => {
    expect((await (await agnhost("serve-hostname")).get(9376)).body).toBe("web-1");
    const raw = await agnhost("serve-hostname --http=false --tcp --udp --port 70");
    expect(await text(connect(raw.ports.get(70), "127.0.0.1"))).toBe("web-1");
    expect(await raw.sendUdp(70, "?")).toBe("web-1");
  });

  test("grpc-health-checking follows its flags and its control port", async () => {
    const app = await agnhost("grpc-health-checking --service cart --delay-unhealthy-sec 0");
    expect(await app.checkHealth(5000, "cart")).toBe(2);
    await app.get(8080, "/make-serving");
    expect(await app.checkHealth(5000, "cart")).toBe(1);
    await expect(app.checkHealth(5000, "other")).rejects.toThrow("NOT_FOUND");
  });
});

test("http-echo says its text", async () => {
  const app = await startServer({ image: "hashicorp/http-echo", args: ["-text=a=b c", "-listen", ":81"] });
  expect(await app.get(81)).toEqual({ status: 200, body: "a=b c\n" });
});

test("hpa-example spends CPU on a request", async () => {
  const app = await startServer({ image: "registry.k8s.io/hpa-example" });
  const before = app.cpuMs();
  expect((await app.get(80)).body).toBe("OK!");
  expect(app.cpuMs() - before).toBeGreaterThanOrEqual(80);
});

test.each(["--cpu 2 --vm 1 --vm-bytes 80M --vm-hang 1", "-cpus 1 -mem-total 80Mi -mem-alloc-size 10Mi"])(
  "stress %s takes CPU and keeps its memory",
  async (line) => {
    const app = await startContainer({ image: "stress", args: line.split(" ") });
    await soon("CPU to be used", () => app.cpuMs() > 1000);
    expect(app.memoryMi()).toBeGreaterThan(80);
  },
);

test("stress ends at its time-out, busy threads and all", async () => {
  const app = await startContainer({ image: "stress", command: ["stress", "--cpu", "2", "--timeout", "1"] });
  expect(await app.exited).toBe(0);
});

test("pause waits for SIGTERM", async () => {
  const app = await startContainer({ image: "registry.k8s.io/pause:3.10" });
  await app.logged("paused");
  app.child.kill("SIGTERM");
  expect(await app.exited).toBe(0);
});

test.each([
  ["agnhost", ["guestbook"], 'does not implement "guestbook"'],
  ["agnhost", ["netexec", "--sctp-port=1"], 'does not implement "--sctp-port=1"'],
  ["http-echo", [], "Missing -text"],
])("%s %j fails with one clear line", async (image, args, message) => {
  const app = await startContainer({ image, args });
  expect(await app.exited).toBe(1);
  expect(app.log().trim().split("\n")).toEqual([expect.stringContaining(message)]);
});

test("busybox has its tools, and with no command it ends", async () => {
  const launch = { busybox: await provideTool("busybox") };
  const server = await startServer({ image: "http-echo", args: ["-text=hello"] });
  const script = `readlink $(which ls); wget -qO- http://127.0.0.1:${server.ports.get(5678)}`;
  const client = await startContainer({ image: "busybox", command: ["/bin/sh", "-c", script] }, launch);
  expect(await client.exited).toBe(0);
  expect(client.log()).toMatch(/busybox.*\nhello\n$/);
  expect(await (await startContainer({ image: "busybox" }, launch)).exited).toBe(0);
});

test("a rule runs the user's own program on its port", async () => {
  const directory = testFolder();
  const source = `require("http").createServer((_, response) => response.end(process.env.COLOUR))
    .listen(process.argv[2], "127.0.0.1", () => console.log("listening on it"))`;
  writeFileSync(join(directory, "server.cjs"), source);
  const images = [{ match: "shop/*", command: ["node", "server.cjs", "$PORT"], directory }];
  const app = await startServer(
    { image: "shop/web:2", ports: [{ number: 80 }], env: { COLOUR: "red" } },
    { images },
  );
  expect((await app.get(80)).body).toBe("red");
});

test("busybox's wget gives up at its -T, and its nc scans with -z", async ({ onTestFinished }) => {
  const silent = createServer((socket) => socket.on("error", () => {}).resume());
  await once(silent.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void silent.close());
  const { port } = silent.address();
  const script = `for flags in "-T 1 -q" -qT1 "-q --timeout=1"; do wget $flags -O- 127.0.0.1:${port} & done; wait
    nc -zv -w 5 127.0.0.1 ${port} && echo open`;
  const launch = { busybox: await provideTool("busybox") };
  const client = await startContainer({ image: "busybox", command: ["/bin/sh", "-c", script] }, launch);
  expect(await client.exited).toBe(0);
  expect(client.log()).toBe(`${"wget: download timed out\n".repeat(3)}open\n`);
});
