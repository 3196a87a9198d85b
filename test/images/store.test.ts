// `kubedrill image`, with no cluster.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { removeTree } from "#host/remove-tree";
import { testFolder } from "../support/folders.ts";
import { dockerArchive } from "../support/images/archives.ts";
import { mockRegistry } from "../support/images/mock-registry.ts";
import { attempt, KUBEDRILL, run } from "../support/programs.ts";
import { waitFor } from "../support/wait.ts";

const WEB = {
  name: "shop/web:1",
  layers: [[{ path: "a", content: "1".repeat(5000), uid: 999 }], [{ path: "b" }]],
};

function newStore() {
  const home = testFolder();
  const folder = join(home, "store");
  onTestFinished(() => removeTree(folder));
  const env = { KUBEDRILL_IMAGE_STORE: folder, KUBEDRILL_HOME: home, DOCKER_CONFIG: home };
  const image = (args, options) => run(KUBEDRILL, ["image", ...args], { env, ...options });
  const count = (part) => readdirSync(join(folder, part)).length;
  return {
    home,
    env,
    image,
    names: async () => JSON.parse(await image(["list", "-o", "json"])).map(({ name }) => name),
    counts: () => ({ blobs: count("blobs"), roots: count("roots"), processes: count("processes") }),
  };
}

test("loads from a pipe, lists, and removes all or nothing", async () => {
  const { env, image, names, counts } = newStore();
  expect(await image(["load"], { input: dockerArchive(WEB) })).toMatch(
    /^Loaded shop\/web:1 \(.*KiB, sha256:\w{64}\)\.\n$/,
  );
  expect(await image(["list"])).toMatch(/^NAME +IMAGE ID +DIGEST +SIZE +FROM\nshop\/web:1 .* loaded\n$/);

  const { code, stderr } = await attempt(KUBEDRILL, ["image", "remove", "shop/web:1", "shop/web:2"], { env });
  expect([code, stderr]).toEqual([
    2,
    "kubedrill: the store has no image shop/web:2; did you mean shop/web:1?\n",
  ]);
  expect(await names()).toEqual(["docker.io/shop/web:1"]);
  await image(["remove", "--all"]);
  expect(counts()).toEqual({ blobs: 0, roots: 0, processes: 0 });
});

test("a pull that is killed leaves no image, and pulls at the same time leave one", async () => {
  const { env, image, names, counts } = newStore();
  let stalled;
  const registry = await mockRegistry(({ url }, response) => {
    if (stalled || !url.href.includes(manifest.layers[0].digest)) return false;
    stalled = once(response, "close");
    response.writeHead(200, { "content-length": manifest.layers[0].size }).write("\x1f");
    return true;
  });
  const manifest = registry.push("1", WEB);
  const args = ["pull", WEB.name, "--mirror", registry.origin];

  const command = spawn(KUBEDRILL, ["image", ...args], {
    env: { ...process.env, ...env },
    stdio: "ignore",
    detached: true,
  });
  await waitFor("the download to begin", () => Boolean(stalled));
  process.kill(-command.pid, "SIGKILL");
  await stalled;
  expect(await names()).toEqual([]);

  await Promise.all([image(args), image(args), image(args)]);
  expect(await names()).toEqual(["docker.io/shop/web:1"]);
  expect(counts()).toEqual({ blobs: 2, roots: 1, processes: 0 });
});

test("a cluster without namespaces refuses to pull", async () => {
  const { home, env } = newStore();
  writeFileSync(join(home, "cluster.yaml"), "isolation: none");
  const { code, stderr } = await attempt(KUBEDRILL, ["up", "--pull", "-f", join(home, "cluster.yaml")], {
    env,
  });
  expect([code, stderr]).toEqual([
    2,
    expect.stringContaining("--pull (unknownImages: pull) asks for real images, which need namespaces"),
  ]);
});
