import { expect, test } from "vitest";
import { COMPACT, drawingOf, FULL, groupsOf, withNeighbours } from "./map-layout.ts";

const svc = (name) => `Service/a/${name}`;
const deploy = (name) => `Deployment/a/${name}`;
const link = (from, to, basis = "seen") => ({ key: `${from}>${to}`, from, to, basis });
const selects = (service, workload = service) => link(svc(service), deploy(workload), "selector");
const keysOf = (links) => [...new Set(links.flatMap(({ from, to }) => [from, to]))];

test("Services share a box with the only workload that they lead to, and a load's group comes first", () => {
  const links = [
    selects("db"),
    selects("db-headless", "db"),
    selects("web"),
    selects("web", "canary"),
    link("Load//1", svc("db")),
  ];
  const groups = groupsOf([...keysOf(links), "Job/a/alone"], links);
  expect(groups.map(({ boxes }) => boxes.map(({ rows }) => rows))).toEqual([
    [[svc("db"), svc("db-headless"), deploy("db")], ["Load//1"]],
    [[deploy("canary")], [deploy("web")], [svc("web")]],
    [["Job/a/alone"]],
  ]);
  expect(groups.map((group) => group.links.length)).toEqual([1, 2, 0]);
});

const NAMES = ["a", "b", "c", "d"];
/** Each calls the next, the last calls the first, and the first also itself. */
const RING = [
  ...NAMES.flatMap((name, index) => [selects(name), link(deploy(name), svc(NAMES[(index + 1) % 4]))]),
  link(deploy("a"), svc("a")),
];

test.each([2000, 400])("calls that go round in a circle are drawn within a width of %i", (width) => {
  const drawing = drawingOf(groupsOf(keysOf(RING), RING)[0], FULL, width);
  expect(drawing.width).toBeLessThanOrEqual(width);
  expect(drawing.width > drawing.height).toBe(width === 2000);
  expect(drawing.arrows.map(({ path }) => /^M[-\d. C]+$/.test(path))).toEqual([true, true, true, true]);
});

test("60 workloads that call each other are no wider than a laptop, and at most two screens high", () => {
  const names = Array.from({ length: 60 }, (_, index) => `service-${index}`);
  const links = names.flatMap((name, index) => [
    selects(name),
    ...(index === 0 ? [] : [link(deploy(names[Math.floor((index - 1) / 3)]), svc(name))]),
  ]);
  const { width, height, arrows } = drawingOf(groupsOf(keysOf(links), links)[0], COMPACT, 1240);
  expect(width).toBeLessThan(1240);
  expect(height).toBeLessThan(2 * 700);
  // No arrow turns back.
  for (const { path } of arrows) {
    const xs = [...path.matchAll(/([\d.]+) [\d.]+/g)].map(([, x]) => Number(x));
    expect(xs).toEqual(xs.toSorted((a, b) => a - b));
  }
});

test("a search keeps what calls the found object and what it calls, with their whole boxes", () => {
  const kept = withNeighbours(new Set([deploy("b")]), RING);
  expect(kept).toEqual(new Set(["a", "b", "c"].flatMap((name) => [svc(name), deploy(name)])));
});
