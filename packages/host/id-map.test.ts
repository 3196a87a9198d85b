import { expect, test } from "vitest";
import { firstGrantedId } from "./host-ids.ts";
import { formatIdMap, mapsRangeAt, ownerOnDisk, rangeMappings } from "./id-map.ts";

const OPENSHIFT = 1_000_680_000;

test("no id of a container is the user's own, or beyond the range", () => {
  const owners = [0, 1000, 65_535, 65_536, OPENSHIFT, 2 ** 31 - 1].map(ownerOnDisk);
  expect(owners.slice(0, 3)).toEqual([1, 1001, 65_536]);
  expect(owners.filter((owner) => owner < 1 || owner > 65_536)).toEqual([]);
});

test("ordinary ids need one line", () => {
  expect(formatIdMap(rangeMappings([0, 999, 65_534]))).toBe("0 1 65536\n");
});

test("a large id takes the place of the one that it borrows", () => {
  const owner = ownerOnDisk(OPENSHIFT);
  expect(rangeMappings([OPENSHIFT, 0, OPENSHIFT])).toEqual([
    { containerID: 0, hostID: 1, size: owner - 1 },
    { containerID: OPENSHIFT, hostID: owner, size: 1 },
    { containerID: owner, hostID: owner + 1, size: 65_536 - owner },
  ]);
});

test("the ids of a thousand OpenShift projects are different owners", () => {
  const owners = Array.from({ length: 1000 }, (_, index) => ownerOnDisk(OPENSHIFT + index * 10_000));
  expect(new Set(owners).size).toBe(1000);
});

test("two ids that would be one owner are refused", () => {
  expect(() => rangeMappings([OPENSHIFT, ownerOnDisk(OPENSHIFT) - 1])).toThrow("would be one owner on disk");
});

test.each([
  ["         0       1000          1\n         1     100000      65536\n", true],
  ["         0       1000          1\n         1     100000      65535\n", false],
  ["         0       1000          1\n", false],
  ["", false],
])("the map %j has a range at 1: %s", (map, wanted) => {
  expect(mapsRangeAt(map, 1)).toBe(wanted);
});

test.each([
  ["bob:100000:65536\nann:165536:65536\n", 165_536],
  ["ann:100000:1000\n1000:200000:70000", 200_000],
  ["joann:100000:65536\n#ann:1:65536\n", undefined],
])("%j grants ann the range at %s", (text, wanted) => {
  expect(firstGrantedId(text, ["ann", "1000"])).toBe(wanted);
});
