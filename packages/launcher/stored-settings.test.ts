import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { configOf } from "#cluster-file/schema";
import { allocatableOf } from "#protocol/settings/node-resources";
import { StateFolder } from "#state/state-folder";
import { checkedSettings, chooseSettings, settingsFileOf, storedSettings } from "./stored-settings.ts";

const scratch = mkdtempSync(join(tmpdir(), "settings-"));
const folder = new StateFolder(scratch);
const file = join(scratch, "cluster.yaml");
afterAll(() => rmSync(scratch, { recursive: true }));

function read(content, flags = {}) {
  writeFileSync(file, content);
  return configOf("test", checkedSettings(chooseSettings({ file, ...flags }, undefined), folder), "none");
}

const CLEAN =
  "nodes:\n  - &small { cpu: 500m, memory: 1Gi }\n  - { <<: *small, name: edge }\nroutingDelay: 1m30s\n";

test("an empty file gives three nodes in three zones", () => {
  expect(read("# nothing yet\n").nodes).toMatchObject(
    ["a", "b", "c"].map((zone, position) => ({
      name: `node-${position + 1}`,
      zone: `zone-${zone}`,
      cpuMillis: 2000,
      memoryBytes: 4 * 2 ** 30,
    })),
  );
});

test.each([
  ["clean", CLEAN],
  ["CRLF", CLEAN.replaceAll("\n", "\r\n")],
  ["a byte order mark", `\ufeff${CLEAN}`],
  ["UTF-16", Buffer.from(`\ufeff${CLEAN}`, "utf16le")],
  ["big-endian UTF-16", Buffer.from(`\ufeff${CLEAN}`, "utf16le").swap16()],
  ["empty documents", `---\n# a title\n---\n${CLEAN}---\n`],
])("reads a file saved as %s", (_name, content) => {
  expect(read(content)).toMatchObject({
    nodes: [
      { name: "node-1", cpuMillis: 500 },
      { name: "edge", memoryBytes: 2 ** 30 },
    ],
    routingDelayMs: 90_000,
  });
});

test.each([
  ["nodes: 2\nisolaton: none", ":2: isolaton is not a known key; did you mean isolation?"],
  ["nodes:\n  - name: a\n    memmory: 1Gi", ":3: nodes[0].memmory is not a known key; did you mean memory?"],
  ["nodes:\n  - {}\n  - memory: 4GB", ':3: nodes[1].memory must be a size from 64Mi to 16Ti, not "4GB"'],
  ["nodes:\n  - name: node-2\n  - {}", ":3: nodes[1] is a second node named node-2"],
  ["nodes: 0", ":1: nodes can be 0 only beside hollow nodes or pools"],
  ["nodes: three", ":1: nodes must be a number or a list of nodes"],
  ["routingDelay: 100", ":1: routingDelay must be a duration up to 5m, such as 100ms, not 100"],
  ["isolation: docker", ":1: isolation must be one of namespaces, none"],
  ["speed: 1\nspeed: 2", ":2: Map keys must be unique"],
  ["- nodes", ":1: the file must be a mapping of keys to values"],
  ["speed: 1\n---\nspeed: 2", ":3: a cluster file holds one document"],
  ["apiVersion: v1\nkind: Pod", " is not a cluster file"],
  ["images:\n  - match: a\n    command: [a]\n    directory: gone", ":4: images[0].directory is "],
  [Buffer.from("# caf\xe9", "latin1"), ": it is not UTF-8 text"],
  [Buffer.from("nodes: 2", "utf16le"), ": it holds zero bytes, which YAML forbids; save it as UTF-8"],
])("names the place and cause of a mistake in %j", (content, message) => {
  expect(() => read(content)).toThrow(file + message);
});

test("flags override the file, but never silently drop its nodes", () => {
  expect(read("nodes: 5", { nodes: 2 }).nodes).toHaveLength(2);
  expect(() => read(CLEAN, { nodes: 2 })).toThrow("--nodes would discard the nodes");
});

test("stored settings keep their meaning from any folder, and a newer format is refused", () => {
  mkdirSync(join(scratch, "app"));
  writeFileSync(file, "images: [{ match: a, command: [a], directory: app }]");
  writeFileSync(folder.settings, settingsFileOf(chooseSettings({ file }, undefined)));
  const again = checkedSettings(chooseSettings({ speed: 5 }, storedSettings(folder)), folder);
  expect(again).toMatchObject({ speed: 5, images: [{ directory: join(scratch, "app") }] });

  writeFileSync(folder.settings, JSON.stringify({ format: 2 }));
  expect(() => storedSettings(folder)).toThrow("is in format 2");
});

test("reservations, huge pages and hard thresholds come out of what is allocatable", () => {
  const { nodes } = read(`nodes:
  - memory: 1Gi
    disk: 1000Mi
    hugePages: { 2Mi: 24Mi }
    systemReserved: { cpu: 100m, memory: 100Mi }
    kubeReserved: { cpu: 50m }
    evictionHard: { nodefs.available: 25%, memory.available: 100% }`);
  const wanted = { cpu: 1850, memory: 900 * 2 ** 20, "ephemeral-storage": 750 * 2 ** 20 };
  expect(allocatableOf(nodes[0])).toMatchObject(wanted);
});

test.each([
  ["evictionSoft: { memory.available: 1Gi }", "needs a duration under evictionSoftGracePeriod"],
  ["evictionHard: { memory.available: 120% }", "must be a quantity or a percentage"],
  ["evictionHard: { pid.available: 10% }", "pid.available"],
  ["hugePages: { 2Mi: 3Mi }", "must be a multiple of 2Mi"],
  ["systemReserved: { memory: 4Gi }", "keeps back all of its memory"],
])("refuses a node with %s", (setting, complaint) => {
  expect(() => read(`nodes:\n  - ${setting}\n`)).toThrow(complaint);
});
