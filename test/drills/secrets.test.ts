import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { deployment, envOf, pod, service, webContainer } from "../support/objects.ts";
import { attempt, KUBEDRILL } from "../support/programs.ts";
import { markers, secret, textsIn } from "./markers.ts";
import { drillWorkspace } from "./workspace.ts";

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

/** Logs the first request that it gets, and its variables, and then fails. */
const TALKER = `require("http").createServer(async (request) => {
  const { url, headers } = request;
  const variables = Object.entries(process.env).filter(([name]) => name.startsWith("T_"));
  console.log(url, JSON.stringify(headers), String(await request.toArray()));
  console.log(variables.flatMap(([name, value]) => [name, value, btoa(value)]).join(" "), "3 of 3");
  process.exit(1);
}).listen(8080)`;

test("no Secret, --set value or credential of a load is printed or written, unless it is marked", async () => {
  const { mark, leaksIn } = markers();
  const [data, foreign] = [mark("data"), mark("other-namespace")];
  const [merged, added] = [mark("merge-patch"), mark("json-patch")];
  const lastApplied = JSON.stringify({ stringData: { old: mark("last-applied") } });
  const field = (path, test, of = "secret/keys") => ({ field: { of, path, ...test } });
  const talker = webContainer({
    image: "example.com/talker:${tag}",
    readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 },
    envFrom: [{ secretRef: { name: "keys" }, prefix: "T_" }],
    env: envOf({ T_FOREIGN: foreign, T_TOKEN: "${token}", T_PIN: "${pin}" }),
  });
  const workspace = drillWorkspace({
    name: "secrets ${token}",
    about: "With ${pin}",
    variables: { token: "", tag: "", pin: "", replicas: 1, region: "", space: "" },
    matrix: { size: ["SHOWN-matrix"], pinned: ["a"] },
    show: ["region"],
    namespace: "${space}",
    cluster: {
      nodes: 1,
      images: [{ match: "example.com/talker", command: [process.execPath, "-e", TALKER] }],
    },
    manifests: [
      secret(
        "keys",
        { data: { a: btoa(data) }, stringData: { b: mark("string-data"), short: mark("short", "Zq9x") } },
        { annotations: { [LAST_APPLIED]: lastApplied } },
      ),
      secret("far", { stringData: { a: foreign, mode: "SHOWN-field" } }, { namespace: "other" }),
      deployment("web", { replicas: 1, container: talker }),
      service("web"),
    ],
    steps: [
      { phase: "as ${token}" },
      { say: "${replicas} pods, pin ${pin}, in ${region}" },
      { patch: { target: "secret/keys", with: { stringData: { a: merged } } } },
      { patch: { target: "secret/keys", with: [{ op: "add", path: "/data/c", value: btoa(added) }] } },
      { apply: secret("inline", { stringData: { a: mark("inline") } }) },
      { wait: field("data.a", { equals: btoa(merged) }) },
      {
        load: {
          target: `svc/web/cart?key=${mark("query")}`,
          headers: { Authorization: `Bearer ${mark("header")}`, Cookie: `id=${mark("cookie")}` },
          body: JSON.stringify({ password: mark("body") }),
          rate: 2,
          duration: "500ms",
        },
      },
      { load: { target: "svc/web/?page=SHOWN-query", show: true, rate: 10, duration: "100ms" } },
      { wait: { restarts: { atLeast: 1 } } },
      {
        expect: [
          // Only one fails, since a busy host is given more time for each that does.
          field("data.a", { equals: mark("wanted") }),
          field("data.c", { equals: btoa(added) }),
          field("data", { contains: btoa(added) }),
          field("metadata.annotations", { exists: true }),
          field("data.a", { exists: true }, "secret/inline"),
          field("data.mode", { exists: true, show: true }, "other/secret/far"),
          field("spec.template.spec.containers[0].env", { contains: "${pin}" }, "deploy/web"),
          { events: { message: "talker:${tag}" } },
          { restarts: 0 },
          { failedRequests: 0 },
        ],
      },
      { apply: pod("refused", { name: merged, image: "a", env: [{ name: "a=${token}" }] }) },
    ],
  });
  const set = {
    token: mark("set"),
    tag: mark("image-tag"),
    pin: mark("short-set", "Xj7q"),
    pinned: mark("pinned"),
    space: mark("namespace", "mark-namespace-7f3"),
    replicas: 3,
    region: "SHOWN-set",
  };
  const flags = Object.entries(set).flatMap(([name, value]) => ["--set", `${name}=${value}`]);
  const { record, stdout, stderr } = await workspace.run(...flags, "-o", "json");
  const { files } = JSON.parse(stdout).runs[0];
  const out = dirname(dirname(files.page));
  const others = await Promise.all([
    attempt(KUBEDRILL, ["compare", files.record, files.record, "--out", join(out, "compared")]),
    workspace.run(...flags, "--dry-run"),
    workspace.run("--set", `api-key=${mark("bad-flag")}`),
  ]);
  expect(others.map(({ code }) => code)).toEqual([0, 0, 2]);
  const printed = [{ stdout, stderr }, ...others].flatMap((each) => [each.stdout, each.stderr]);
  expect(leaksIn([...printed, ...textsIn(out)])).toEqual([]);

  // The values did get to where they could have leaked from, and the report is still of use.
  const [request, variables] = record.timeline.logs[0].lines;
  expect(request).toMatch(/^\/cart\?\[hidden\] .*"authorization":"\[hidden\]".* \[hidden\]$/);
  for (const name of ["a", "b", "short", "FOREIGN"])
    expect(variables).toContain(`T_${name} [a Secret's value]`);
  expect(variables).toMatch(/T_PIN \$\{pin\} .* 3 of 3$/);
  expect(record.error).toMatch(/Invalid value: "\[a Secret's value\]".*Invalid value: "a=\$\{token\}"/);
  expect(record.checks.slice(0, 2).map(({ observed }) => observed)).toEqual(["another value", "as expected"]);
  const page = readFileSync(files.page, "utf8");
  for (const shown of ["SHOWN-matrix", "SHOWN-set", "SHOWN-query", btoa("SHOWN-field")])
    expect(page).toContain(shown);
});
