import { expect, test } from "vitest";
import { bindOptions, findUnexpectedMount, formatFstab, parseMountinfo } from "./mount-table.ts";
import { resolveInRoot } from "./resolve-in-root.ts";

const HOST = "1 0 8:1 / / rw - ext4 a rw\n2 1 8:2 /@home /my\\040home rw,noexec - btrfs b rw\n";
const ROOT = "3 1 0:9 / /r rw - overlay overlay rw\n";
const PLANNED = [
  { source: "overlay", target: "/r", type: "overlay", options: [] },
  {
    source: "/my home/v/sub",
    target: "/r/data",
    type: "none",
    options: ["bind", "ro"],
    confinedTo: "/my home/v",
  },
];

test.each([
  { name: "as planned", line: "8:2 /@home/v/sub /r/data ro", unexpected: false },
  { name: "from outside its volume", line: "8:2 /@home/v2 /r/data ro", unexpected: true },
  { name: "from another device", line: "8:1 /@home/v/sub /r/data ro", unexpected: true },
  { name: "outside the root", line: "8:2 /@home/v/sub /usr/bin ro", unexpected: true },
  { name: "that is writable", line: "8:2 /@home/v/sub /r/data rw", unexpected: true },
])("a mount $name is unexpected: $unexpected", ({ line, unexpected }) => {
  const mounts = parseMountinfo(`${HOST}${ROOT}4 3 ${line} - btrfs b rw\n`);
  expect(findUnexpectedMount(PLANNED, mounts, "/r")).toBe(unexpected ? PLANNED[1] : undefined);
});

test("a read-only bind repeats its source's noexec", () => {
  const mounts = parseMountinfo(HOST);
  expect(bindOptions("/my home/v", mounts, { readOnly: true })).toContain("noexec");
  expect(bindOptions("/my homework", mounts, { readOnly: true })).not.toContain("noexec");
});

test("a mount path cannot add a line to fstab", () => {
  expect(formatFstab([{ source: "/a", target: "/b\n/ /c", type: "none", options: ["bind"] }])).toBe(
    "/a /b\\012/\\040/c none bind\n",
  );
});

const LINKS = { "/bin": "usr/bin", "/var/run": "/run", "/up": "../../..", "/loop": "/loop" };

test.each([
  ["/bin/sh", "/usr/bin/sh"],
  ["/var/run/../x", "/x"],
  ["/up/etc", "/etc"],
  ["../../data/", "/data"],
])("%s resolves to %s", (path, want) => {
  expect(resolveInRoot(path, (step) => LINKS[step])).toBe(want);
});

test("a loop of links is an error", () => {
  expect(() => resolveInRoot("/loop", (step) => LINKS[step])).toThrow("too many levels");
});
