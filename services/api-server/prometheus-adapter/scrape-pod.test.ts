import { once } from "node:events";
import { createServer } from "node:http";
import { describe, expect, onTestFinished, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { keyOf } from "#kube/meta";
import { aPod } from "#kube/objects.fixtures";
import { LOOPBACK_PORTS_ANNOTATION } from "#pod-network/loopback-ports";
import { podNetworkOf } from "#pod-network/networks";
import { scrapePod } from "./scrape-pod.ts";
import { addressInCluster, scrapeUrlOf } from "./scrape-target.ts";

const podAt = (podIP, ports, annotations) =>
  aPod(podIP, {
    metadata: { annotations: { [LOOPBACK_PORTS_ANNOTATION]: ports, ...annotations } },
    status: { phase: "Running", podIP },
  });
const service = (name, spec) => ({
  metadata: { namespace: "default", name, annotations: { [LOOPBACK_PORTS_ANNOTATION]: "80:20003" } },
  spec: { ports: [{ port: 80 }], ...spec },
});
const STORED = {
  pods: [podAt("10.244.2.2", "81:20002")],
  services: [
    service("web", { clusterIP: "10.96.0.7", selector: { app: "web" } }),
    service("manual", { clusterIP: "10.96.0.8" }),
    service("alias", { type: "ExternalName", externalName: "example.invalid" }),
  ],
};
const objects = {
  get: ({ id }, key) => STORED[id].find((object) => keyOf(object) === key),
  list: ({ id }) => STORED[id],
};

test("finds a pod's page from its annotations", () => {
  const urlWith = (annotations) => scrapeUrlOf(podAt("10.244.1.2", "", annotations)).href;
  expect(urlWith({ "prometheus.io/port": "9102", "prometheus.io/path": "stats" })).toBe(
    "http://10.244.1.2:9102/stats",
  );
  expect(() => urlWith({ "prometheus.io/port": "web" })).toThrow("not a port number");
});

const OUTSIDE = /is no pod or Service of this cluster/;

test.each([
  ["http://10.244.1.2/", "10.244.1.2:80", "127.0.0.1:20001"],
  ["https://10.244.1.2/", "10.244.1.2:443", /must be among a container's ports/],
  ["http://localhost:20001/", OUTSIDE, "127.0.0.1:20001"],
  ["http://127.0.0.1:20004/", OUTSIDE, OUTSIDE],
  ["http://10.244.2.2:81/", "10.244.2.2:81", "127.0.0.1:20002"],
  ["http://web/", "10.96.0.7:80", "127.0.0.1:20003"],
  ["http://web.default.svc.cluster.local./", "10.96.0.7:80", "127.0.0.1:20003"],
  ["http://10.96.0.7/", "10.96.0.7:80", "127.0.0.1:20003"],
  ["http://web:81/", /no port 81/, /no port 81/],
  ["http://manual/", /with a selector/, /with a selector/],
  ["http://alias/", /with a selector/, /with a selector/],
  ["http://web.default.invalid/", OUTSIDE, OUTSIDE],
  ["http://host.kubedrill.internal/", OUTSIDE, OUTSIDE],
  ["http://10.200.0.2/", OUTSIDE, OUTSIDE],
  ["ftp://10.244.1.2/", /not HTTP/, /not HTTP/],
])("%s leads to %s with namespaces, and to %s without", (url, namespaces, none) => {
  for (const [isolation, expected] of Object.entries({ namespaces, none })) {
    const resolve = () =>
      addressInCluster(new URL(url), podAt("10.244.1.2", "80:20001"), {
        objects,
        podNetwork: podNetworkOf({ isolation }),
      });
    if (expected instanceof RegExp) expect(resolve).toThrow(expected);
    else expect(`${resolve().host}:${resolve().port}`).toBe(expected);
  }
});

test.each(["127.0.0.2", "10.200.0.1", "10.200.0.2", "localhost"])(
  "a status that gives the IP %s is not believed",
  (ip) => {
    const pod = podAt(ip, "");
    const network = { objects, podNetwork: podNetworkOf({ isolation: "namespaces" }) };
    expect(() => addressInCluster(scrapeUrlOf(pod), pod, network)).toThrow(
      "not an address that a pod can have",
    );
  },
);

describe("a scrape", () => {
  /** Starts a server. `redirect` returns the location that a request is redirected to, if any. */
  async function startServer(redirect) {
    const seen = [];
    const server = createServer((request, response) => {
      seen.push(`${request.headers.host}${request.url}`);
      const location = redirect(request);
      response.writeHead(location ? 307 : 200, location && { location }).end(location ? "" : "up 1\n");
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    const { port } = server.address();
    const pod = podAt("10.244.1.2", `8000:${port}`, { "prometheus.io/port": "8000" });
    return {
      seen,
      port,
      scrape: () =>
        scrapePod(pod, { objects, podNetwork: podNetworkOf({ isolation: "none" }) }, testDeps().clock),
    };
  }

  test("follows a redirect that is built from the Host header, as FastAPI's is", async () => {
    const app = await startServer(({ url, headers }) =>
      url === "/metrics" ? `http://${headers.host}/metrics/` : undefined,
    );
    expect(await app.scrape()).toBe("up 1\n");
    expect(app.seen).toEqual(["10.244.1.2:8000/metrics", "10.244.1.2:8000/metrics/"]);
  });

  test("gives up a loop after ten requests", async () => {
    const app = await startServer(() => "again");
    await expect(app.scrape()).rejects.toThrow("stopped after 10 redirects");
    expect(app.seen).toHaveLength(10);
  });

  test("refuses a redirect to a server that is not in the cluster, and says where it led", async () => {
    const other = await startServer(() => undefined);
    const app = await startServer(() => `http://127.0.0.1:${other.port}/login?token=secret`);
    await expect(app.scrape()).rejects.toThrow(
      `it redirects to http://127.0.0.1:${other.port}/login: 127.0.0.1 is no pod or Service of this cluster`,
    );
    expect(other.seen).toEqual([]);
  });
});
