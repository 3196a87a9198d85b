// An unprivileged user pulls images built like the official ones, and runs their usual manifests with no rule.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import {
  distrolessImage,
  jreImage,
  nginxImage,
  postgresImage,
  redisImage,
} from "../support/images/official.ts";
import { useRegistry } from "../support/images/registry.ts";
import { deployment, isReady, service } from "../support/objects.ts";
import { CAN_HAVE_ID_RANGE, UnprivilegedCluster } from "../support/unprivileged.ts";
import { answerOn, podWhen, SPARINGLY, waitFor } from "../support/wait.ts";

const MANIFESTS = join(import.meta.dirname, "official.yaml");
const PATIENTLY = { ...SPARINGLY, timeoutMs: 240_000 };

const JAVA_APP = `public class App {
  public static void main(String[] args) throws Exception {
    var server = com.sun.net.httpserver.HttpServer.create(new java.net.InetSocketAddress(8080), 0);
    server.createContext("/", exchange -> {
      var body = String.valueOf(Runtime.getRuntime().maxMemory() >> 20).getBytes();
      exchange.sendResponseHeaders(200, body.length);
      exchange.getResponseBody().write(body);
      exchange.close();
    });
    server.start();
  }
}`;

const registry = useRegistry("token");
const digests = {};
const mirrored = () => ({ registryMirrors: { "*": [`https://${registry.host}`] } });

beforeAll(async () => {
  const builders = [
    () => nginxImage("library/nginx:1.27"),
    () => redisImage("library/redis:7"),
    () => postgresImage("library/postgres:17"),
    () =>
      jreImage("shop/java:1", [{ path: "app/App.java", content: JAVA_APP }], {
        WorkingDir: "/app",
        Cmd: ["java", "App.java"],
      }),
    () => distrolessImage("shop/static:1"),
  ];
  for (const build of builders) {
    const image = await build();
    digests[image.name] = registry.push(image);
  }
}, 900_000);

function newUser(subordinateIds) {
  const cluster = new UnprivilegedCluster({ subordinateIds });
  Object.assign(cluster.env, registry.env);
  afterAll(() => cluster.dispose());
  return cluster;
}

describe.each([...(CAN_HAVE_ID_RANGE ? [["subordinate ids", true]] : []), ["one id", false]])(
  "with %s",
  (_, subordinateIds) => {
    const cluster = newUser(subordinateIds);
    const inPod = async (target, ...command) =>
      (await cluster.kubectl("exec", target, "--", ...command)).trim();
    const pageOf = async (name) => answerOn(await cluster.hostPortOf(`default/${name}:80`));

    beforeAll(async () => {
      await cluster.up({ nodes: 2, ...mirrored() }, "--pull");
      await cluster.kubectl("apply", "-f", MANIFESTS);
      const areReady = async () => {
        const pods = await cluster.api.list("pods", "default");
        if (pods.length === 6 && pods.every(isReady)) return true;
        throw new Error(
          JSON.stringify(pods.filter((each) => !isReady(each)).map(({ status }) => status.containerStatuses)),
        );
      };
      await waitFor("every pod to be ready", areReady, PATIENTLY);
    }, 900_000);

    test("no stand-in ran, and nothing restarted", async () => {
      const statuses = (await cluster.api.list("pods", "default")).flatMap(
        ({ status }) => status.containerStatuses,
      );
      expect(new Set(statuses.map(({ imageID }) => imageID.split("@")[1]))).toEqual(
        new Set(Object.values(digests)),
      );
      expect(statuses.map(({ restartCount }) => restartCount)).toEqual(Array(6).fill(0));
    });

    test("nginx and the distroless program serve their pages", async () => {
      expect([await pageOf("nginx"), await pageOf("static")]).toEqual(["my page", "distroless"]);
    });

    test("Redis runs as its own user, and writes to its volume", async () => {
      expect(await inPod("deploy/redis", "redis-cli", "set", "key", "value")).toBe("OK");
      expect(await inPod("deploy/redis", "stat", "-c", "%U", "/data/appendonlydir")).toBe("redis");
      expect(await inPod("deploy/redis", "grep", "^Uid", "/proc/1/status")).toMatch(/^Uid:\s+999\s/);
    });

    test("the JVM takes a quarter of its limit for its heap", async () => {
      expect(Number(await pageOf("java"))).toSatisfy((mib) => mib > 110 && mib <= 128);
    });

    test("Postgres keeps its rows through a node kill", async () => {
      const sql = (text) =>
        inPod("postgres-0", "psql", "postgres://postgres:secret@postgres-0.postgres", "-Atc", text);
      await waitFor("its name to resolve", () => sql("select 1"), SPARINGLY);
      await sql("create table rows as select generate_series(1, 1000) as n");
      const { spec, status } = await cluster.api.get("pods", "postgres-0", "default");
      await cluster.kubedrill("kill", `node/${spec.nodeName}`);
      await cluster.kubedrill("start", `node/${spec.nodeName}`);
      const before = status.containerStatuses[0].containerID;
      await podWhen(
        cluster,
        "default",
        "postgres-0",
        (pod) => isReady(pod) && pod.status.containerStatuses[0].containerID !== before,
      );
      expect(await waitFor("the rows", () => sql("select sum(n) from rows"), SPARINGLY)).toBe("500500");
      expect(await cluster.kubectl("logs", "postgres-0")).toContain("automatic recovery in progress");
    });
  },
);

describe("verdicts", () => {
  const user = newUser(CAN_HAVE_ID_RANGE);
  const file = (name, ...documents) => {
    writeFileSync(join(user.home, name), documents.map((each) => stringify(each)).join("---\n"));
    return join(user.home, name);
  };
  const container = {
    name: "app",
    image: "nginx:1.27",
    ports: [{ name: "http", containerPort: 80 }],
    readinessProbe: { httpGet: { port: 80 }, periodSeconds: 1 },
  };
  const web = file("web.yaml", deployment("web", { replicas: 2, container }), service("web"));
  const out = join(user.home, "out");
  beforeAll(() => user.provideTools());

  test("a drill names the command that replaces its stand-in, and with --pull the digest that ran", async () => {
    const drill = file("web.drill.yaml", {
      cluster: { nodes: 1, ...mirrored() },
      manifests: web,
      steps: [{ wait: { ready: "deploy/web" } }],
    });
    expect(await user.kubedrill("run", drill, "--out", out)).toContain(
      "run `kubedrill image pull nginx:1.27`",
    );
    const pulled = await user.kubedrill("run", drill, "--out", out, "--pull");
    expect(pulled).toContain(`nginx:1.27: ${digests["library/nginx:1.27"]}`);
    expect(pulled).not.toMatch(/stand-in/i);
  });

  test("`check` runs an image of the store unasked, and does not blame the manifests for a failed download", async () => {
    await user.kubedrill("image", "pull", "nginx:1.27", "--mirror", `https://${registry.host}`);
    const check = (...args) => user.tryKubedrill("check", ...args, "--out", out, "-o", "json");
    const { programs, standIns } = JSON.parse((await check(web)).stdout);
    expect({ programs, standIns }).toEqual({
      programs: [{ image: "nginx:1.27", program: "own", digest: digests["library/nginx:1.27"] }],
      standIns: [],
    });

    const other = file(
      "other.yaml",
      deployment("other", { container: { ...container, image: "shop/other:1" } }),
    );
    const offline = file("offline.yaml", { registryMirrors: { "*": ["http://127.0.0.1:1"] } });
    const { code, stdout } = await check(other, "-f", offline, "--pull");
    expect([code, stdout]).toEqual([
      3,
      expect.stringContaining("its image could not be pulled on this machine"),
    ]);
  });
});
