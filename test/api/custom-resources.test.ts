import { describe, expect, test } from "vitest";
import { defineResource, servedResources } from "#kube/resources";
import { definition, version } from "../support/definitions.ts";
import { waitFor } from "../support/wait.ts";
import { useControlPlane } from "./control-plane.ts";

const plane = useControlPlane();
const DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const TABLE = { accept: "application/json;as=Table;v=v1;g=meta.k8s.io" };

/** Creates a definition of widgets, and returns a function from a version to their path. */
async function define(group, ...rest) {
  const { status, body } = await plane.call("POST", DEFINITIONS, definition(group, ...rest));
  expect(status, body.message).toBe(201);
  return (name = "v1") => `/apis/${group}/${name}/namespaces/default/widgets`;
}
const widget = (name, spec = {}, metadata = {}) => ({
  metadata: { name, ...metadata },
  spec: { size: 1, ...spec },
});

describe.concurrent("a custom resource", () => {
  test("is pruned, defaulted, validated and printed as its definition says", async () => {
    const path = (await define("shape.example.com"))();
    const created = await plane.call("POST", path, { ...widget("a", { extra: 1 }), status: { ready: 9 } });
    expect(created.body).toMatchObject({ kind: "Widget", metadata: { generation: 1 } });
    expect([created.body.spec, created.body.status]).toEqual([{ size: 1, color: "red" }, undefined]);
    expect(created.headers.warning).toContain('unknown field \\"spec.extra\\"');

    expect((await plane.call("POST", path, widget("b", { size: 11 }))).body.message).toBe(
      'Widget.shape.example.com "b" is invalid: spec.size: Invalid value: 11: spec.size in body should be less than or equal to 10',
    );
    expect((await plane.patch(`${path}/a`, {}, "strategic-merge")).status).toBe(415);
    const { body: table } = await plane.call("GET", `${path}?fieldSelector=spec.color=red`, undefined, TABLE);
    expect(table.rows.map(({ cells }) => cells)).toEqual([["a", 1, null]]);
  });

  test.each(["Pod", "Binding", "Namespace", "Service", "Node", "Event"])(
    "that is named %s gets none of that built-in kind's rules",
    async (kind) => {
      const group = `${kind.toLowerCase()}.example.com`;
      const plural = `${kind.toLowerCase()}s`;
      const { spec, ...rest } = definition(group);
      const metadata = { name: `${plural}.${group}` };
      await plane.call("POST", DEFINITIONS, {
        ...rest,
        metadata,
        spec: { ...spec, names: { plural, kind } },
      });

      const path = `/apis/${group}/v1/namespaces/default/${plural}`;
      expect((await plane.call("POST", path, { metadata: { name: "a" } })).status).toBe(201);
      expect((await plane.call("GET", path)).body.items).toMatchObject([{ kind, metadata: { name: "a" } }]);
      expect((await plane.call("DELETE", `${path}/a`)).status).toBe(200);
      expect((await plane.call("GET", `${path}/a`)).status).toBe(404);
    },
  );

  test("keeps spec, status and scale apart", async () => {
    const path = (await define("parts.example.com"))();
    await plane.call("POST", path, widget("a"));
    const change = { metadata: { labels: { a: "b" } }, spec: { size: 5 }, status: { ready: 2 } };
    const { body } = await plane.patch(`${path}/a/status`, change);
    expect([body.metadata.labels, body.metadata.generation, body.spec.size, body.status.ready]).toEqual([
      undefined,
      1,
      1,
      2,
    ]);

    const scaled = await plane.patch(`${path}/a/scale`, { spec: { replicas: 3 } });
    expect(scaled.body).toMatchObject({ kind: "Scale", spec: { replicas: 3 }, status: { replicas: 2 } });
    expect((await plane.patch(`${path}/a/scale`, { spec: { replicas: 11 } })).status).toBe(422);
    const after = await plane.patch(`${path}/a`, { status: { ready: 7 } });
    expect(after.body).toMatchObject({
      metadata: { generation: 2 },
      spec: { size: 3 },
      status: { ready: 2 },
    });
  });

  test("is one object in every served version, and once for components", async () => {
    const group = "versions.example.com";
    const path = await define(group, [
      version("v1beta1", { deprecated: true }),
      version("v1", { storage: false }),
      version("v2", { storage: false, served: false }),
    ]);
    expect((await plane.call("GET", `/apis/${group}`)).body.versions.map((each) => each.version)).toEqual([
      "v1",
      "v1beta1",
    ]);
    const { api, informers } = plane.connect();
    const widgets = defineResource(`${group}/v1beta1`, "Widget", "widgets");
    const [event] = await plane.watch(`${path()}?watch=1`, 1, () =>
      api.create(widgets, widget("a", {}, { namespace: "default" })),
    );
    expect(event.object.apiVersion).toBe(`${group}/v1`);
    expect((await plane.call("GET", `${path("v1beta1")}/a`)).headers.warning).toContain("is deprecated");
    expect((await plane.call("GET", path("v2"))).status).toBe(404);

    await informers.of(widgets).synced;
    expect(informers.of(widgets).keys()).toEqual(["default/a"]);
    expect((await api.list(servedResources)).filter(({ id }) => id === widgets.id)).toHaveLength(1);
  });

  test("goes with its definition, which waits for finalizers", async () => {
    const path = (await define("gone.example.com"))();
    await plane.call("POST", path, widget("plain"));
    await plane.call("POST", path, widget("held", {}, { finalizers: ["example.com/hold"] }));
    await plane.call("DELETE", `${DEFINITIONS}/widgets.gone.example.com`);
    await waitFor("the clean-up", async () => (await plane.call("GET", path)).body.items?.length === 1);
    expect((await plane.call("POST", path, widget("late"))).body.message).toContain("is terminating");

    // The watch ends by itself.
    const events = await plane.watch(`${path}?watch=1`, Infinity, () =>
      plane.patch(`${path}/held`, { metadata: { finalizers: null } }),
    );
    expect(events.at(-1).type).toBe("DELETED");
    expect((await plane.call("GET", path)).status).toBe(404);
    await define("gone.example.com");
    expect((await plane.call("GET", path)).body.items).toEqual([]);
  });

  test("is served only once its names are free", async () => {
    await define("names.example.com");
    const rival = definition("names.example.com");
    rival.metadata.name = "gadgets.names.example.com";
    rival.spec.names = { plural: "gadgets", kind: "Gadget", shortNames: ["widget"] };
    const { body } = await plane.call("POST", DEFINITIONS, rival);
    expect(body.status.conditions[0]).toMatchObject({ status: "False", reason: "ShortNamesConflict" });
    const isServed = async () =>
      (await plane.call("GET", "/apis/names.example.com/v1/gadgets")).status === 200;
    expect(await isServed()).toBe(false);
    await plane.call("DELETE", `${DEFINITIONS}/widgets.names.example.com`);
    await waitFor("gadgets", isServed);
  });
});

test("custom resources are served again after a restart", async () => {
  const path = (await define("restart.example.com"))();
  await plane.call("POST", path, widget("a"));
  await plane.processes.server.kill();
  await plane.start("server");
  await waitFor("the widget", async () => (await plane.call("GET", `${path}/a`)).status === 200);
  const { body } = await plane.call("GET", "/openapi/v3/apis/restart.example.com/v1");
  expect(body.components.schemas["com.example.restart.v1.Widget"].properties.spec.required).toEqual(["size"]);
});
