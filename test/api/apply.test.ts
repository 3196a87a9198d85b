import { describe, expect, test } from "vitest";
import { configMaps, deployments } from "#kube/resources";
import { definition } from "../support/definitions.ts";
import { deployment } from "../support/objects.ts";
import { waitFor } from "../support/wait.ts";
import { useControlPlane } from "./control-plane.ts";

const plane = useControlPlane();
const DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments";
const CONFIG_MAPS = "/api/v1/namespaces/default/configmaps";

const apply = (path, manager, body, query = "") =>
  plane.call("PATCH", `${path}?fieldManager=${manager}${query}`, body, {
    "content-type": "application/apply-patch+yaml",
  });
const configMap = (name, data) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data });
const managers = ({ body }) => body.metadata.managedFields.map(({ manager }) => manager).sort();

describe.concurrent("server-side apply", () => {
  test("creates, but not in a dry run, and stores nothing for a repeat", async () => {
    const [path, web] = [`${DEPLOYMENTS}/repeat`, deployment("repeat")];
    expect((await apply(path, "a", web, "&dryRun=All")).status).toBe(201);
    const first = await apply(path, "a", web);
    expect(first.status).toBe(201);
    const appliedAtMs = Date.parse(first.body.metadata.managedFields[0].time);
    await waitFor("a later timestamp", () => Date.now() > appliedAtMs + 1000);
    expect(await apply(path, "a", web)).toMatchObject({ status: 200, body: first.body });
  });

  test("conflicts with an autoscaler over the replicas, and leaves them to it when it stops naming them", async () => {
    const [path, web] = [`${DEPLOYMENTS}/scaled`, deployment("scaled")];
    await apply(path, "helm", web);
    const name = { namespace: "default", name: "scaled" };
    await plane.connect().api.patch(deployments, name, { spec: { replicas: 7 } }, { subresource: "scale" });
    expect((await apply(path, "helm", web)).body).toMatchObject({
      code: 409,
      message:
        'Apply failed with 1 conflict: conflict with "test" with subresource "scale" using apps/v1: .spec.replicas',
    });
    const released = await apply(path, "helm", deployment("scaled", { replicas: undefined }));
    expect([released.body.spec.replicas, managers(released)]).toEqual([7, ["helm", "test"]]);

    const scale = {
      apiVersion: "autoscaling/v1",
      kind: "Scale",
      metadata: { name: "scaled" },
      spec: { replicas: 2 },
    };
    expect((await apply(`${path}/scale`, "b", scale)).status).toBe(409);
    expect((await apply(`${path}/scale`, "b", scale, "&force=true")).body.spec.replicas).toBe(2);
  });

  test("to the status owns nothing of the spec", async () => {
    const path = `${DEPLOYMENTS}/parts`;
    await apply(path, "a", { ...deployment("parts"), status: { replicas: 9 } });
    const { body } = await apply(`${path}/status`, "b", {
      ...deployment("parts", { replicas: 1 }),
      status: { replicas: 1 },
    });
    expect([body.spec.replicas, body.status.replicas]).toEqual([3, 1]);
    expect(body.metadata.managedFields.map(({ fieldsV1 }) => Object.keys(fieldsV1))).toEqual([
      ["f:spec"],
      ["f:status"],
    ]);
  });

  test("finds what a component made untracked, yet does not overwrite it", async () => {
    const metadata = { namespace: "default", name: "made" };
    const made = await plane.connect().api.create(configMaps, { metadata, data: { a: "1" } });
    expect(made.metadata.managedFields).toBeUndefined();
    const { body } = await apply(`${CONFIG_MAPS}/made`, "a", configMap("made", { a: "2" }));
    expect(body.message).toContain('conflict with "before-first-apply" using v1: .data.a');
  });

  test("takes YAML, and custom resources", async () => {
    const crd = definition("apply.example.com");
    await apply(`/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${crd.metadata.name}`, "a", crd);
    const widget = (spec) =>
      `apiVersion: apply.example.com/v1\nkind: Widget\nmetadata: {name: w}\nspec: {${spec}}`;
    const path = "/apis/apply.example.com/v1/namespaces/default/widgets/w";
    await apply(path, "a", widget("size: 1, color: blue"));
    expect((await apply(path, "a", widget("size: 2"))).body.spec).toEqual({ size: 2, color: "red" });
    expect((await apply(path, "b", widget("size: 3"))).status).toBe(409);
  });

  test.each([
    ["", configMap("bad"), "fieldManager: Required value"],
    ["a", { metadata: { name: "bad" } }, "must have apiVersion v1 and kind ConfigMap"],
    ["a", configMap("other"), "does not match the name on the URL"],
    ["a", { ...configMap("bad"), date: {} }, ".date: field not declared in schema"],
  ])("by %j refuses %j", async (manager, body, message) => {
    expect((await apply(`${CONFIG_MAPS}/bad`, manager, body)).body.message).toContain(message);
  });
});

describe.concurrent("an update", () => {
  test("by a patch that names another uid is invalid", async () => {
    await plane.call("POST", CONFIG_MAPS, configMap("uid"));
    expect((await plane.patch(`${CONFIG_MAPS}/uid`, { metadata: { uid: "x" } })).status).toBe(422);
  });

  test("creates a Lease, and then needs its resourceVersion; a ConfigMap is the other way round", async () => {
    const put = async (path) =>
      (await plane.call("PUT", `${path}/put`, { metadata: { name: "put" } })).status;
    const leases = "/apis/coordination.k8s.io/v1/namespaces/default/leases";
    expect([await put(leases), await put(leases), await put(CONFIG_MAPS)]).toEqual([201, 422, 404]);
    await plane.call("POST", CONFIG_MAPS, configMap("put"));
    expect(await put(CONFIG_MAPS)).toBe(200);
  });
});
