// Each way of installing, once; between them, each Node with and without namespaces. The README's test has the checkout.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { PROJECT, run } from "../support/programs.ts";
import { makeRepository, newUser, NODES, useSharedFolder } from "./new-user.ts";

const { version } = JSON.parse(readFileSync(join(PROJECT, "package.json"), "utf8"));
const shared = useSharedFolder();
const [tarball, repository] = [join(shared, `kubedrill-${version}.tgz`), join(shared, "repository")];
const sample = join(repository, "deploy", "sample-app.yaml");

beforeAll(async () => {
  await run("npm", ["pack", "--pack-destination", shared], { cwd: PROJECT });
  await makeRepository(repository);
}, 600_000);

const IN_PROJECT = "npx --no -- kubedrill";
const WAYS = [
  {
    way: "the tarball in a project",
    node: NODES.oldest,
    install: `echo {} >package.json; npm install --save-dev "${tarball}"`,
    kubedrill: IN_PROJECT,
    isProject: true,
  },
  {
    way: "a git URL in a project",
    node: NODES.newest,
    install: `echo {} >package.json; npm install --save-dev git+${pathToFileURL(repository)}`,
    kubedrill: IN_PROJECT,
  },
  {
    way: "the tarball globally",
    node: NODES.newest,
    refusesNamespaces: true,
    install: `npm install --global --prefix ~/.local "${tarball}"`,
    kubedrill: "kubedrill",
  },
  {
    way: "the tarball through npx",
    node: NODES.oldest,
    refusesNamespaces: true,
    install: "",
    kubedrill: `npx --yes --package "${tarball}" -- kubedrill`,
  },
];

describe.each(WAYS)("$way, on $node", ({ install, kubedrill, isProject, ...machine }) => {
  let user;
  beforeAll(async () => {
    user = await newUser(shared, machine);
    await user.run(install);
  }, 900_000);
  afterAll(() => user?.attempt(`${kubedrill} down`));

  test("brings a cluster up and down, with nothing but what it fetches", async () => {
    expect(await user.run(`${kubedrill} --version`)).toBe(`${version}\n`);
    const up = await user.attempt(`${kubedrill} up --sample`);
    expect(up).toMatchObject({ code: 0, stdout: expect.stringContaining("namespace demo") });
    expect(up.stderr.includes("Using --isolation none")).toBe(Boolean(machine.refusesNamespaces));
    expect(up.stderr).not.toMatch(/Warning/);
    expect(await user.run(`${kubedrill} kubectl get deploy -n demo`)).toMatch(/web +3\/3/);
    await user.run(`${kubedrill} down`);
    expect(readdirSync(join(user.home, ".local", "state", "kubedrill"))).toEqual([]);
  });

  test("has all that doctor asks for, or hears the fix", async () => {
    const needs = JSON.parse(await user.run(`${kubedrill} doctor -o json`));
    const lacking = needs.filter(({ name, state }) => state !== "ok" && name !== "capacity");
    const refusal = { name: "namespaces", detail: expect.stringContaining("user.max_user_namespaces") };
    expect(lacking).toMatchObject(machine.refusesNamespaces ? [refusal] : []);
  });

  test("passes a drill of the library", async () => {
    expect(await user.run(`${kubedrill} run drain-blocked`)).toContain("PASS");
  });

  test("checks a manifest", async () => {
    expect(JSON.parse(await user.run(`${kubedrill} check "${sample}" -o json`)).verdict).toBe("pass");
  });

  if (!isProject) return;

  test("carries the licences of what it bundles", async () => {
    const licences = await user.run("cat node_modules/kubedrill/dist/THIRD-PARTY-LICENSES.txt");
    expect(licences).toMatch(/^==== commander \S+ \(MIT\)\n\n.*MIT License/m);
    expect(licences).toMatch(/^==== preact /m);
  });

  test("starts a cluster from the API", async () => {
    const script =
      'import { startCluster } from "kubedrill"; const c = await startCluster({ nodes: 1 }); console.log(c.name); await c.dispose();';
    expect(await user.run(`node --input-type=module -e '${script}'`)).toMatch(/^test-/);
  });

  test("the CI example passes the sample app, and stops one that drops requests", async () => {
    const { jobs } = parse(readFileSync(join(PROJECT, "deploy/ci/github-actions.yml"), "utf8"));
    const gate = jobs.drills.steps.find(({ name }) => name === "Run the drills").run;
    await user.run(`mkdir drills; cp node_modules/kubedrill/deploy/ci/*.drill.yaml drills; cp "${sample}" .`);
    expect(await user.run(gate)).toContain("PASS");

    await user.run("sed -i '/lifecycle:/,/sleep:/d' sample-app.yaml");
    expect(await user.attempt(gate)).toMatchObject({ code: 1, stdout: expect.stringContaining("FAIL") });
  });
});
