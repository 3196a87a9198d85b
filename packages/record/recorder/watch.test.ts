import { expect, test } from "vitest";
import { hostSampleOf } from "./host-monitor.ts";
import { namesService } from "./mentions.ts";

test.each([
  ["a CPU was free throughout", { idleMs: 300 }, undefined],
  ["both CPUs were taken, by few tasks", { runnable: 3 }, [100, 0]],
  ["both CPUs were taken, by many tasks", { runnable: 20 }, [180, 0]],
  ["the system does not count its tasks", { runnable: Infinity, idleMs: 100 }, [100, 0]],
  ["a quota stopped the cgroup, with CPUs free", { idleMs: 300, throttledMs: 120 }, [120, 0]],
  ["nothing ran, with CPUs free", { atMs: 3200, idleMs: 6000 }, [3000, 3000]],
  ["this process was at work itself", { atMs: 3200, idleMs: 3400, ownCpuMs: 3000 }, undefined],
])("the host's delay when %s", (_, change, wanted) => {
  const before = { atMs: 0, cpuCount: 2, idleMs: 0, runnable: 1, throttledMs: 0, ownCpuMs: 0 };
  const sample = hostSampleOf(before, { ...before, atMs: 200, ...change });
  expect(sample && [sample.delayMs, sample.stallMs]).toEqual(wanted);
});

test.each([
  ["DB_HOST=db", true],
  ["URL=postgres://app:pw@db/shop", true],
  ["ADDR=db:5432", true],
  ["X=db.shop.svc.cluster.local", true],
  ["until nc -z db 5432; do sleep 1; done", true],
  ["POSTGRES_USER=db", false],
  ["DB_HOST=db-old", false],
  ["URL=http://mydb:80", false],
  ["DB_HOST=db.example.com", false],
])("whether %s names Service db", (setting, wanted) => {
  expect(namesService([setting], "shop", { namespace: "shop", name: "db" })).toBe(wanted);
});

test("a bare name means a Service only in the pod's own namespace", () => {
  const db = { namespace: "shop", name: "db" };
  expect([namesService(["DB_HOST=db"], "other", db), namesService(["DB_HOST=db.shop"], "other", db)]).toEqual(
    [false, true],
  );
});
