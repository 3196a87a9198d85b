import { describe, expect, test } from "vitest";
import { ISOLATIONS, useCluster } from "../support/cluster.ts";
import { envOf, httpProbe, pod, shellContainer, webContainer } from "../support/objects.ts";
import { Space } from "../support/space.ts";
import { waitFor } from "../support/wait.ts";

// Probe settings that allow a program time to start on a busy machine.
const LENIENT = { periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 60 };
const STRICT = { periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 1 };

const HANDLERS = {
  HTTP: { httpGet: { path: "/health", port: "http" } },
  HTTPS: { httpGet: { path: "/health", port: 8080, scheme: "HTTPS" } },
  TCP: { tcpSocket: { port: "http" } },
  gRPC: { grpc: { port: 8080 } },
  exec: { exec: { command: ["/app/check"] } },
};

const images = [
  { match: "node", command: [process.execPath], useManifestCommand: true },
  { match: "known", standIn: { listens: 9000, paths: "/ready" } },
];

const netexec = (probes) =>
  webContainer({
    image: "agnhost",
    args: ["netexec"],
    startupProbe: httpProbe("/healthz", LENIENT),
    readinessProbe: undefined,
    ...probes,
  });

describe.each(ISOLATIONS)("with isolation %s", (isolation) => {
  const cluster = useCluster({ isolation, nodes: 1, images });
  const spaceOf = (container, spec) => Space.of(cluster, pod("web", container, spec));
  const saying = (text) => (event) => event.message.includes(text);

  async function successesOf({ name }) {
    const samples = (await cluster.metric("prober_probe_total")).filter(
      ({ labels }) => labels.namespace === name && labels.result === "successful",
    );
    return Object.fromEntries(samples.map(({ labels, value }) => [labels.probe_type, value]));
  }

  test.concurrent.each(Object.keys(HANDLERS))("all three probes pass over %s", async (kind) => {
    const handler = HANDLERS[kind];
    const space = await spaceOf(
      webContainer({
        startupProbe: { ...handler, ...LENIENT },
        readinessProbe: { ...handler, ...STRICT, successThreshold: 2 },
        livenessProbe: { ...handler, ...STRICT },
      }),
    );
    await space.ready("web");
    await waitFor("a second liveness probe", async () => (await successesOf(space)).Liveness > 1, {
      intervalMs: 1000,
    });
    expect(await successesOf(space)).toMatchObject({ Startup: 1 });
    expect(await space.container("web", () => true)).toMatchObject({ started: true, restartCount: 0 });
    await space.remove("web");
  });

  test.concurrent(
    "a probe on a port that is not declared is refused, and reported as not verified",
    async () => {
      const space = await spaceOf(webContainer({ readinessProbe: { tcpSocket: { port: 8081 }, ...STRICT } }));
      await space.logWith("web", "listening on 8080/tcp\n");
      const { type, message } = await space.event("web", "PortNotVerified");
      expect([type, message]).toEqual([
        "Warning",
        expect.stringMatching(/8081 of readinessProbe is not verified.*`listens`/),
      ]);
      await space.event("web", "Unhealthy", saying(":8081: connect: connection refused"));
      await space.remove("web");
    },
  );

  test.concurrent("a rule's listens and paths decide what a probe finds", async () => {
    const readinessProbe = { httpGet: { port: 9000, path: "/redy" }, ...STRICT };
    const space = await spaceOf(webContainer({ image: "known", readinessProbe }));
    await space.event("web", "Unhealthy", saying("statuscode: 404"));
    await space.event("web", "StandIn", saying("with listens=9000 and paths=/ready"));
    expect(await space.events("web", "PortNotVerified")).toEqual([]);
    await space.remove("web");
  });

  // Only the way to the pod differs between the modes.
  if (isolation === "none") return;

  test.concurrent.each([
    [{ httpGet: { path: "/echo?code=500", port: 8080 } }, "HTTP probe failed with statuscode: 500"],
    [{ httpGet: { port: 8080, scheme: "HTTPS" } }, "server gave HTTP response to HTTPS client"],
    [{ tcpSocket: { port: 9999 } }, ":9999: connect: connection refused"],
    [{ exec: { command: ["sh", "-c", "echo unwell; false"] } }, "Liveness probe failed: unwell"],
    [{ exec: { command: ["sleep", "5"] }, timeoutSeconds: 1 }, '"sleep 5" timed out after 1s'],
  ])("liveness %j restarts the container", async (handler, message) => {
    const space = await spaceOf(netexec({ livenessProbe: { ...STRICT, ...handler } }));
    await space.event("web", "Unhealthy", saying(message));
    await space.event("web", "Killing", saying("failed liveness probe, will be restarted"));
    const { lastState } = await space.container("web", ({ restartCount }) => restartCount > 0);
    expect(lastState.terminated).toBeDefined();
    await space.remove("web");
  });

  test.concurrent.each([shellContainer("sleep 600"), { name: "app", image: "pause" }])(
    "a liveness command that $image lacks is an error, which restarts nothing",
    async (container) => {
      const space = await spaceOf({
        ...container,
        livenessProbe: { exec: { command: ["absent"] }, ...STRICT },
      });
      const { message } = await space.event("web", "Unhealthy", ({ count }) => count >= 3);
      expect(message).toMatch(/^Liveness probe errored .*"absent": executable file not found/);
      expect(await space.container("web", ({ ready }) => ready)).toMatchObject({ restartCount: 0 });
      expect(await space.events("web", "Killing")).toEqual([]);
    },
  );

  test.concurrent("failed gRPC readiness keeps a pod unready, and never restarts it", async () => {
    const args = ["grpc-health-checking", "--delay-unhealthy-sec=0"];
    const readinessProbe = { grpc: { port: 5000 }, ...STRICT };
    const space = await spaceOf({ name: "app", image: "agnhost", args, readinessProbe });
    await space.event("web", "Unhealthy", (event) => saying("NOT_SERVING")(event) && event.count >= 3);
    expect(await space.container("web", () => true)).toMatchObject({ ready: false, restartCount: 0 });
  });

  test.concurrent("a startup probe holds liveness off while the app starts", async () => {
    const space = await spaceOf(
      webContainer({
        env: envOf({ KUBEDRILL_STARTUP: "4s" }),
        startupProbe: httpProbe("/started", LENIENT),
        livenessProbe: httpProbe("/live", STRICT),
      }),
    );
    await space.event("web", "Unhealthy", saying("Startup probe failed"));
    expect(await space.container("web", ({ ready }) => ready)).toMatchObject({ restartCount: 0 });
  });

  test.concurrent("a failed startup probe kills within the probe's own grace period", async () => {
    const startupProbe = {
      exec: { command: ["false"] },
      ...STRICT,
      initialDelaySeconds: 2,
      terminationGracePeriodSeconds: 1,
    };
    const container = shellContainer("trap '' TERM; sleep 600", { startupProbe });
    const space = await spaceOf(container, { terminationGracePeriodSeconds: 600 });
    await space.event("web", "Killing", saying("failed startup probe"));
    const { lastState } = await space.container("web", ({ lastState }) => lastState.terminated);
    expect(lastState.terminated.exitCode).toBe(137);
  });

  test.concurrent("an HTTP probe sends its headers and follows a redirect", async () => {
    const server = `require("http").createServer(({ url, headers }, response) => {
      console.log(url, headers["x-probe"], headers["user-agent"]);
      response.writeHead(url === "/old" ? 302 : 200, { location: "/new" }).end();
    }).listen(process.env.PORT)`;
    const httpGet = { path: "/old", port: "http", httpHeaders: [{ name: "X-Probe", value: "yes" }] };
    const space = await spaceOf(
      webContainer({ image: "node", args: ["-e", server], readinessProbe: { httpGet, ...STRICT } }),
    );
    await space.ready("web");
    await space.logWith("web", "/old yes kube-probe/1.34\n/new yes kube-probe/1.34\n");
  });
});
