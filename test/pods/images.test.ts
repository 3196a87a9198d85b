import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { provideTool } from "#toolbox/provide";
import { ISOLATIONS, TestCluster } from "../support/cluster.ts";
import {
  deployment,
  httpProbe,
  nameOf,
  pod,
  service,
  shellContainer,
  webContainer,
} from "../support/objects.ts";
import { Space } from "../support/space.ts";
import { readyPods, routedTo } from "../support/wait.ts";
import { scratchHome } from "./scratch-home.ts";

const PULL_SECONDS = 2;

const FILES = {
  "site/index.html": "my page",
  "site/server.js": `#!/usr/bin/env my-node
    const page = require("fs").readFileSync("index.html");
    require("http").createServer((_, response) => response.end(page)).listen(process.env.PORT, process.argv[2]);`,
  "site/nginx.sh": `sed "s|ADDRESS|$2|; s|SCRATCH|$HOME|" nginx.conf >"$HOME/nginx.conf"
    exec "$1" -e stderr -p "$PWD" -c "$HOME/nginx.conf"`,
  "site/nginx.conf": `daemon off; pid SCRATCH/pid; events {}
    user root; # Ignored unless root starts it, when its workers could not read these files.
    http {
      ${["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path SCRATCH/${kind};`).join("\n")}
      access_log off; server { listen ADDRESS; root .; }
    }`,
  // As nvm keeps a version: its program needs the files beside it.
  ".nvm/versions/node/v20.1.0/bin/my-node": '#!/bin/sh\nexec "$(cat "${0%/*}/../lib/engine")" "$@"',
  ".nvm/versions/node/v20.1.0/lib/engine": process.execPath,
};

describe.each(ISOLATIONS)("with isolation %s", (isolation) => {
  const cluster = new TestCluster();
  beforeAll(async () => {
    const home = scratchHome(cluster, FILES);
    cluster.env.PATH = `${home}/.nvm/versions/node/v20.1.0/bin:${process.env.PATH}`;
    const [directory, nginx] = [join(home, "site"), await provideTool("nginx")];
    const host = isolation === "none" ? "127.0.0.1" : "0.0.0.0";
    const images = [
      { match: "shop/python", command: ["python3", "-m", "http.server", "-b", host, "$PORT"], directory },
      { match: "shop/node", command: ["./server.js", host], directory, mounts: [process.execPath] },
      {
        match: "shop/nginx",
        command: ["sh", "nginx.sh", nginx, `${host}:$PORT`],
        directory,
        mounts: [nginx],
      },
      { match: "shop/slow-start", standIn: { startup: "600s" } },
    ];
    await cluster.up({
      isolation,
      nodes: 1,
      images,
      unknownImages: "fail",
      imagePullTime: `${PULL_SECONDS}s`,
    });
  });
  afterAll(() => cluster.dispose());

  test.concurrent.each(["python", "node", "nginx"])(
    "three replicas of the user's %s serve one port",
    async (name) => {
      const container = webContainer({
        image: `shop/${name}:1.0`,
        command: ["/only/in/the/real/image"],
        readinessProbe: httpProbe("/", { timeoutSeconds: 10 }),
      });
      const space = await Space.of(
        cluster,
        deployment("web", { container }),
        service("web", { type: "NodePort" }),
      );
      const pods = await readyPods(cluster, space.name, 3);
      await routedTo(cluster, space.name, pods);
      const result = await cluster.load(space.name, "svc/web", { rate: 30, duration: "1s" });
      expect(result).toMatchObject({ ok: 30, failed: 0 });
      const port = await cluster.hostPortOf(`${space.name}/web:80`);
      expect(await (await fetch(`http://127.0.0.1:${port}/`)).text()).toBe("my page");
      expect(await space.events(nameOf(pods[0]), "StandIn")).toEqual([]);
    },
  );

  test.concurrent(
    "a node's first pull of an image takes the pull time, and a rule sets its profile",
    async () => {
      const container = webContainer({ image: "shop/slow-start:1" });
      const space = await Space.of(cluster, pod("first", container));
      const seconds = Number(/ in ([\d.]+)s /.exec((await space.event("first", "Pulled")).message)[1]);
      expect(seconds).toBeGreaterThan(PULL_SECONDS - 0.1);
      await space.apply(pod("second", container));
      expect((await space.event("second", "Pulled")).message).toContain("already present on machine");
      await space.event(
        "second",
        "Unhealthy",
        ({ message, count }) => message.includes("refused") && count > 2,
      );
    },
  );

  test.concurrent("with `unknownImages: fail`, an unknown image is not pulled", async () => {
    const space = await Space.of(cluster, pod("web", webContainer({ image: "shop/other:1" })));
    await space.event("web", "Failed", ({ message }) => message === "Error: ErrImagePull");
  });

  if (isolation === "none") {
    test.concurrent("a manifest's command is refused, by an event that names the flag", async () => {
      const trace = join(cluster.home, "ran");
      const space = await Space.of(cluster, pod("shell", shellContainer(`touch ${trace}`)));
      expect((await space.event("shell", "Failed")).message).toContain("--allow-host-commands");
      await space.container("shell", ({ state }) => state.waiting?.reason === "CreateContainerError");
      expect(existsSync(trace)).toBe(false);
    });

    test.concurrent("an event says which fields have no effect", async () => {
      const container = webContainer({
        workingDir: "/srv",
        volumeMounts: [{ name: "data", mountPath: "/data" }],
      });
      const space = await Space.of(
        cluster,
        pod("web", container, { volumes: [{ name: "data", emptyDir: {} }] }),
      );
      expect((await space.event("web", "NoEffect")).message).toMatch(
        /ignores volumeMounts \(\/data\), workingDir$/,
      );
    });
  }
});
