import { once } from "node:events";
import { Agent, createServer, get } from "node:http";
import { Agent as SecureAgent } from "node:https";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { PortProtocol } from "#proto/node";
import { soon, startContainer, startServer } from "./containers.ts";

const WEB = { image: "shop/web:2", ports: [{ number: 80 }], readinessPath: "/ready", livenessPath: "/live" };
const EVERY_PROTOCOL = [
  { number: 80 },
  { number: 443 },
  { number: 53, protocol: PortProtocol.UDP },
  { number: 9000 },
];
const BANNER = "kubedrill stand-in for image shop/web:2 in pod shop/web-1";

const web = (env = {}, fields = {}) => startServer({ ...WEB, env, ...fields });
const probe = async (app, kind, signal) => (await app.control.ask({ type: "probe", kind }, signal)).ok;
const statusOf = async (app, path) => (await app.get(80, path)).status;
const inFlight = (app, count) =>
  soon(`${count} requests in flight`, async () =>
    (await app.get(80, "/metrics")).body.includes(`\nhttp_requests_in_flight ${count}\n`),
  );

describe("serving", () => {
  test("speaks every protocol, says what it is, and fits 32Mi", async () => {
    const app = await web({}, { ports: EVERY_PROTOCOL });
    const ok = { status: 200, body: `${BANNER}: ok\n` };
    expect(app.log().split("\n")[0]).toContain(BANNER);
    expect(await app.get(80)).toEqual(ok);
    expect(await app.get(443, "/", { secure: true })).toEqual(ok);
    expect(await app.get(9000)).toEqual(ok);
    expect(await app.checkHealth(443)).toBe(1);
    expect(await app.sendUdp(53, "ping")).toBe("ping");
    expect(await app.checkHealth(9000)).toBe(1);
    await expect(app.checkHealth(9000, "", "/shop.Cart/Add")).rejects.toThrow("UNIMPLEMENTED");

    const agent = new Agent({ keepAlive: true, maxSockets: 20 });
    await Promise.all(Array.from({ length: 2000 }, () => app.get(80, "/", { agent })));
    expect(await statusOf(app, "/ready")).toBe(200);
    expect((await app.get(80, "/metrics")).body).toContain('http_requests_total{code="200"} 2003\n');
    expect(app.memoryMi()).toBeLessThan(32);
  });

  test("guesses its ports when none is declared, and opens the probed one too", async () => {
    const app = await web({}, { ports: [], probedPorts: [81] });
    for (const port of [80, 8080, 81]) expect((await app.get(port)).status).toBe(200);
  });

  test("with listens and paths, it serves only those", async () => {
    const app = await web({ KUBEDRILL_LISTENS: "81/http,82/https,83/grpc", KUBEDRILL_PATHS: "/,/ready" });
    const works = (call) =>
      call.then(
        () => true,
        () => false,
      );
    const spoken = (port) =>
      Promise.all([app.get(port), app.get(port, "/", { secure: true }), app.checkHealth(port)].map(works));
    expect(await Promise.all([80, 81, 82, 83].map(spoken))).toEqual([
      [false, false, false],
      [true, false, false],
      [false, true, false],
      [false, false, true],
    ]);
    expect([(await app.get(81, "/ready?a")).status, (await app.get(81, "/live")).status]).toEqual([200, 404]);
  });

  test.each(["", "PR", "\x16\x03", "PRI * HTTP/2.0\r\n"])(
    "closes a connection whose client leaves after %j",
    async (sent) => {
      const app = await web();
      const signal = AbortSignal.timeout(20_000);
      await text(connect({ host: "127.0.0.1", port: app.ports.get(80), signal }).end(sent));
      expect(await statusOf(app, "/")).toBe(200);
    },
  );

  test("one connection may mix simple requests with others, and send them early or in parts", async () => {
    const app = await web({ KUBEDRILL_LATENCY: "50ms", KUBEDRILL_PATHS: "/,/ready,/metrics" });
    const statusesAfter = async (...steps) => {
      const socket = connect({ host: "127.0.0.1", port: app.ports.get(80), noDelay: true });
      let received = "";
      const closed = once(
        socket.on("data", (chunk) => (received += chunk)),
        "close",
      );
      const statuses = () => received.match(/(?<=^HTTP\/1.1 )\d+/gm) ?? [];
      for (const [sent, replies] of steps) {
        socket.write(sent);
        // A reply on another connection shows that the stand-in has read these bytes.
        await app.get(80, "/ready");
        await soon(`${replies} replies`, () => statuses().length >= replies);
      }
      await closed;
      return statuses().join();
    };
    const [simple, last] = ["GET / HTTP/1.1\r\n\r\n", "GET /no HTTP/1.1\r\nconnection: close\r\n\r\n"];
    const post = "POST / HTTP/1.1\r\ncontent-length: 1\r\n\r\na";
    expect(
      await Promise.all([
        statusesAfter([simple, 1], [simple, 2], [last, 3]),
        statusesAfter([simple, 1], [post, 2], [last, 3]),
        statusesAfter([simple, 0], [simple, 0], [last, 3]),
        statusesAfter([simple, 1], [simple.slice(0, 5), 1], [simple.slice(5) + last, 3]),
      ]),
    ).toEqual(Array(4).fill("200,200,404"));
  });

  test("a peer that reads late still gets every reply, in order", async () => {
    const app = await web();
    const channel = app.child.stdio[3].pause();
    const asked = Array.from({ length: 1200 }, () => probe(app, "liveness"));
    expect(await statusOf(app, "/")).toBe(200);
    channel.resume();
    expect(new Set(await Promise.all(asked))).toEqual(new Set([true]));
  });

  test("says which port it could not open", async () => {
    const app = await startContainer({ ...WEB, env: { KUBEDRILL_STARTUP: "200ms" } });
    app.child.kill("SIGSTOP");
    const other = createServer().listen(app.ports.get(80), "127.0.0.1");
    onTestFinished(() => void other.close());
    await once(other, "listening");
    app.child.kill("SIGCONT");
    expect(await app.exited).toBe(1);
    expect(app.log()).toContain(`listen EADDRINUSE: address already in use 127.0.0.1:${app.ports.get(80)}`);
  });

  test("refuses connections and fails exec probes while starting", async () => {
    const app = await startContainer({ ...WEB, env: { KUBEDRILL_STARTUP: "1h" } });
    expect([await probe(app, "startup"), await probe(app, "liveness")]).toEqual([false, false]);
    await expect(app.get(80)).rejects.toThrow("ECONNREFUSED");
  });

  test("unready, it fails readiness and nothing else", async () => {
    const app = await web({ KUBEDRILL_READY: "false" }, { ports: EVERY_PROTOCOL });
    expect(await Promise.all(["/ready", "/live", "/"].map((path) => statusOf(app, path)))).toEqual([
      503, 200, 200,
    ]);
    expect([await probe(app, "readiness"), await probe(app, "liveness")]).toEqual([false, true]);
    expect([await app.checkHealth(9000), await app.checkHealth(9000, "liveness")]).toEqual([2, 1]);
  });

  test("hung, it answers nothing and does not see SIGTERM", async () => {
    const app = await web({ KUBEDRILL_HANG_AFTER: "0" });
    await app.logged("hanging");
    app.child.kill("SIGTERM");
    await expect(app.get(80, "/live", { signal: AbortSignal.timeout(200) })).rejects.toThrow("aborted");
    const asked = probe(app, "liveness");
    await expect(probe(app, "liveness", AbortSignal.timeout(200))).rejects.toThrow("timeout");
    app.child.kill("SIGKILL");
    expect([await asked, await app.exited]).toEqual([false, "SIGKILL"]);
  });

  test.each([
    ["a worker", { KUBEDRILL_CONCURRENCY: "1", KUBEDRILL_LATENCY: "1h" }],
    ["the CPU", { KUBEDRILL_CPU_PER_REQUEST: "1m" }],
  ])("probes wait behind a request for %s", async (_what, env) => {
    const app = await web(env);
    expect(await statusOf(app, "/live")).toBe(200);
    app.get(80).catch(() => undefined);
    await inFlight(app, 1);
    await expect(app.get(80, "/live", { signal: AbortSignal.timeout(200) })).rejects.toThrow("aborted");
    await expect(probe(app, "liveness", AbortSignal.timeout(200))).rejects.toThrow("timeout");
  });

  test("a dependency fails only what needs it", async () => {
    const db = await web();
    const app = await web({
      DB_PORT_80_TCP_PORT: `${db.ports.get(80)}`,
      KUBEDRILL_READINESS_NEEDS: "db/ready",
      KUBEDRILL_REQUEST_NEEDS: "db",
      KUBEDRILL_DEPENDENCY_TIMEOUT: "30s",
    });
    const statuses = () => Promise.all(["/", "/ready", "/live"].map((path) => statusOf(app, path)));
    expect(await statuses()).toEqual([200, 200, 200]);
    await db.control.ask({ type: "unready" });
    expect(await statuses()).toEqual([200, 503, 200]);
    db.child.kill("SIGKILL");
    await db.exited;
    expect(await statuses()).toEqual([503, 503, 200]);
    expect((await app.get(80)).body).toContain("dependency db:80 failed: ECONNREFUSED");
  });
});

describe("using resources", () => {
  test("a request burns its CPU time", async () => {
    const app = await web({ KUBEDRILL_CPU_PER_REQUEST: "50ms" });
    const before = app.cpuMs();
    await Promise.all([1, 2, 3, 4].map(() => app.get(80)));
    expect(app.cpuMs() - before).toBeGreaterThanOrEqual(180);
  });

  test("memory is resident, and a request's is given back", async () => {
    const app = await web({ KUBEDRILL_MEMORY: "40Mi", KUBEDRILL_MEMORY_PER_REQUEST: "60Mi" });
    await app.get(80);
    expect(app.memoryMi()).toBeGreaterThan(40);
    expect(app.memoryMi()).toBeLessThan(70);
    await app.control.ask({ type: "slow", latencyMs: 3_600_000 });
    app.get(80).catch(() => undefined);
    await inFlight(app, 1);
    expect(app.memoryMi()).toBeGreaterThan(100);
  });

  test("its profile can leak and burn while it still answers", async () => {
    const app = await web({ KUBEDRILL_LEAK: "50Mi", KUBEDRILL_BURN: "true" });
    await soon("memory and CPU to be used", () => app.memoryMi() > 50 && app.cpuMs() > 500);
    expect(await statusOf(app, "/live")).toBe(200);
  });

  test("injected faults hold until cleared", async () => {
    const app = await web();
    for (const fault of [{ type: "unready" }, { type: "burn" }, { type: "leak", bytesPerSecond: 1e8 }]) {
      await app.control.ask(fault);
    }
    await soon("memory and CPU to be used", () => app.memoryMi() > 60 && app.cpuMs() > 500);
    expect(await statusOf(app, "/ready")).toBe(503);
    await app.control.ask({ type: "clear" });
    expect(await statusOf(app, "/ready")).toBe(200);
    expect(app.memoryMi()).toBeLessThan(32);
  });
});

describe("ending", () => {
  /** The request waits on a dependency of ours, so it is in flight until `release`. */
  async function terminatedInRequest(env) {
    const gate = createServer().listen(0, "127.0.0.1");
    onTestFinished(() => void gate.close());
    await once(gate, "listening");
    const app = await web({
      GATE_PORT_80_TCP_PORT: `${gate.address().port}`,
      KUBEDRILL_REQUEST_NEEDS: "gate/",
      KUBEDRILL_DEPENDENCY_TIMEOUT: "1h",
      ...env,
    });
    const outcome = statusOf(app, "/").catch(({ code }) => code);
    const [, held] = await once(gate, "request");
    app.child.kill("SIGTERM");
    await app.logged("SIGTERM");
    return { app, outcome, release: () => held.end() };
  }

  test("by default it drains", async () => {
    const { app, outcome, release } = await terminatedInRequest({});
    await expect(app.get(80)).rejects.toThrow("ECONNREFUSED");
    release();
    expect([await outcome, await app.exited]).toEqual([200, 0]);
  });

  test("while it drains, it closes idle connections", async () => {
    const agents = [new Agent({ keepAlive: true }), new SecureAgent({ keepAlive: true })];
    const app = await web({ KUBEDRILL_LATENCY: "1h" });
    app.get(80).catch(() => undefined);
    await inFlight(app, 1);
    for (const agent of agents) await app.get(80, "/ready", { agent, secure: agent instanceof SecureAgent });
    const idle = () => agents.flatMap(({ freeSockets }) => Object.values(freeSockets).flat()).length;
    await soon("two idle connections", () => idle() === 2);
    app.child.kill("SIGTERM");
    await soon("them to be closed", () => idle() === 0);
    expect(app.child.exitCode).toBeNull();
  });

  test("while it drains, it answers once more on a connection that is in use, and takes no new one", async () => {
    const app = await web({});
    const target = { host: "127.0.0.1", port: app.ports.get(80), agent: new Agent({ keepAlive: true }) };
    const connection = async () => (await once(get(target), "response"))[0].resume().headers.connection;
    expect(await connection()).toBe("keep-alive");
    app.child.kill("SIGTERM");
    await app.logged("draining");
    await expect(app.get(80)).rejects.toThrow("ECONNREFUSED");
    expect([await connection(), await app.exited]).toEqual(["close", 0]);
  });

  test("during its shutdown delay it tells kept-alive clients to leave", async () => {
    const app = await web({ KUBEDRILL_SHUTDOWN_DELAY: "1h" });
    const target = { host: "127.0.0.1", port: app.ports.get(80), agent: new Agent({ keepAlive: true }) };
    const connection = async () => (await once(get(target), "response"))[0].resume().headers.connection;
    expect(await connection()).toBe("keep-alive");
    app.child.kill("SIGTERM");
    await app.logged("SIGTERM");
    expect(await connection()).toBe("close");
  });

  test("told to exit, it drops the request", async () => {
    const { app, outcome } = await terminatedInRequest({ KUBEDRILL_ON_SIGTERM: "exit" });
    expect([await outcome, await app.exited]).toEqual(["ECONNRESET", 143]);
  });

  test.each([{ KUBEDRILL_ON_SIGTERM: "ignore" }, { KUBEDRILL_SHUTDOWN_DELAY: "1h" }])(
    "with %j it serves on",
    async (env) => {
      const { app } = await terminatedInRequest(env);
      expect(await statusOf(app, "/ready")).toBe(200);
    },
  );

  test.each([
    [{}, true, 0],
    [{ KUBEDRILL_RUN_TIME: "10ms", KUBEDRILL_EXIT_CODE: "42" }, true, 42],
    [{ KUBEDRILL_CRASH_AFTER: "10ms" }, false, 1],
  ])("with %j, running to completion %s, it exits with %d", async (env, runsToCompletion, code) => {
    const app = await startContainer({ image: "shop/job", command: ["false"], env, runsToCompletion });
    expect(await app.exited).toBe(code);
  });

  test("it does not outlive the runtime", async () => {
    const app = await web();
    app.child.stdio[3].destroy();
    expect(await app.exited).toBe(1);
  });
});
