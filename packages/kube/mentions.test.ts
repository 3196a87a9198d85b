import { expect, test } from "vitest";
import { namesService } from "./mentions.ts";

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
