import { expect, test } from "vitest";
import { CREATED_AT, storedObject } from "#kube/objects.fixtures";
import { configMaps, deployments, namespaces, pods } from "#kube/resources";
import { at, created, deleted, stepsOf, written } from "../shared/plans.fixtures.ts";
import { planDeletion } from "./deletion.ts";
import { planNamespaceDefaults } from "./defaults.ts";

const deletionTimestamp = CREATED_AT;
const terminatingNamespace = storedObject(namespaces, "shop", {
  metadata: { deletionTimestamp },
  spec: { finalizers: ["kubernetes", "x/y"] },
});
const item = (resource, name, metadata = {}) => ({
  resource,
  object: storedObject(resource, name, { metadata }),
});
const plan = (content, namespace = terminatingNamespace) => planDeletion({ namespace, content }, at(0));

test("a namespace loses its pods first, and the rest once they are gone", () => {
  const settings = item(configMaps, "settings");
  expect(deleted(plan([settings, item(pods, "a")]))).toEqual(["a"]);
  expect(deleted(plan([settings, item(pods, "a", { deletionTimestamp })]))).toEqual([]);
  expect(deleted(plan([settings]))).toEqual(["settings"]);
});

test("a namespace that is stuck says on what, and stays", () => {
  const held = { deletionTimestamp, finalizers: ["x/hold"] };
  const content = [item(deployments, "a", held), item(configMaps, "b", held)];
  const [stuck] = written(plan(content));
  expect(
    stuck.status.conditions.filter(({ status }) => status === "True").map(({ message }) => message),
  ).toEqual([
    "Some resources are remaining: configmaps. has 1 resource instances, deployments.apps has 1 resource instances",
    "Some content in the namespace has finalizers remaining: x/hold in 2 resource instances",
  ]);
  expect(plan(content, stuck).actions).toEqual([]);
});

test("a namespace found empty twice loses only Kubernetes' finalizer", () => {
  const [{ subresource, object }] = stepsOf(plan([]));
  expect(subresource).toBe("status");
  expect(stepsOf(plan([], object))).toMatchObject([
    { subresource: "finalize", object: { spec: { finalizers: ["x/y"] } } },
  ]);
});

test("a live namespace gets its ServiceAccount and root CA, and an edit is undone", () => {
  const namespace = storedObject(namespaces, "shop");
  const caCertificatePem = "the CA";
  const [account, rootCa] = created(planNamespaceDefaults({ namespace, caCertificatePem }));
  expect(rootCa.data).toEqual({ "ca.crt": "the CA" });
  expect([account.metadata.name, rootCa.metadata.name]).toEqual(["default", "kube-root-ca.crt"]);
  expect(planNamespaceDefaults({ namespace, account, rootCa, caCertificatePem }).actions).toEqual([]);
  expect(
    written(planNamespaceDefaults({ namespace, account, caCertificatePem, rootCa: { ...rootCa, data: {} } })),
  ).toEqual([rootCa]);
  expect(planNamespaceDefaults({ namespace: terminatingNamespace }).actions).toEqual([]);
});
