// The rules of tokens and default roles that take time or a restart, which the parity scenarios cannot show.
import { createPublicKey, verify } from "node:crypto";
import { expect, test } from "vitest";
import { useSimulatedCluster } from "../support/simulated-cluster.ts";
import { waitFor } from "../support/wait.ts";
import { account, headersOf } from "./accounts.ts";

const cluster = useSimulatedCluster({}, { without: ["controllers", "scheduler", "hpa", "node-agent"] });
const ROLES = "/apis/rbac.authorization.k8s.io/v1/clusterroles";

const statusWith = async (headers) => (await cluster.api.send("/version", { headers })).status;
const read = async (path) => JSON.parse((await cluster.api.send(path)).body);

async function newToken(spec) {
  await cluster.apply("default", account("app"));
  return headersOf(cluster.api, "default", "app", spec);
}

async function restartServer() {
  await cluster.fault("kill", "api-server");
  await cluster.fault("start", "api-server");
}

test("a token outlasts a restart, and ends a minute after its expiry", async () => {
  const headers = await newToken({ expirationSeconds: 600 });
  await restartServer();
  await cluster.passSeconds(650);
  expect(await statusWith(headers)).toBe(200);
  await cluster.passSeconds(15);
  expect(await statusWith(headers)).toBe(401);
});

test("the published key verifies a token, and a changed token is refused", async () => {
  const [header, claims, signature] = (await newToken()).authorization.slice("Bearer ".length).split(".");
  const { keys } = await read("/openid/v1/jwks");
  const key = { key: createPublicKey({ key: keys[0], format: "jwk" }), dsaEncoding: "ieee-p1363" };
  expect(verify("sha256", Buffer.from(`${header}.${claims}`), key, Buffer.from(signature, "base64url"))).toBe(
    true,
  );

  const encoded = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
  const longer = encoded({ ...JSON.parse(Buffer.from(claims, "base64url").toString()), exp: 2 ** 33 });
  for (const token of [
    `${header}.${longer}.${signature}`,
    `${encoded({ alg: "none" })}.${claims}.`,
    `${header}.${claims}.`,
  ])
    expect(await statusWith({ authorization: `Bearer ${token}` })).toBe(401);
});

test("an edit of the kubernetes Service's endpoints is undone", async () => {
  const path = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes";
  const { endpoints } = await read(path);
  const headers = { "content-type": "application/merge-patch+json" };
  const body = JSON.stringify({ endpoints: [{ addresses: ["10.244.1.9"] }] });
  expect((await cluster.api.send(path, { method: "PATCH", headers, body })).status).toBe(200);
  await cluster.passSeconds(1);
  expect((await read(path)).endpoints).toEqual(endpoints);
});

test("the role view reads the resource metrics", async () => {
  await cluster.fault("start", "controllers");
  const readsMetrics = async () =>
    (await read(`${ROLES}/view`)).rules.some(({ apiGroups }) => apiGroups.includes("metrics.k8s.io"));
  expect(await waitFor("the role to be aggregated", readsMetrics)).toBe(true);
});

test("a restart restores the default roles, but for one that opts out", async () => {
  const patch = (name, body) =>
    cluster.api.send(`${ROLES}/${name}`, {
      method: "PATCH",
      headers: { "content-type": "application/merge-patch+json" },
      body: JSON.stringify(body),
    });
  const own = { verbs: ["get"], nonResourceURLs: ["/own"] };
  const { rules } = await read(`${ROLES}/system:discovery`);
  await patch("system:discovery", { rules: [own] });
  const annotations = { "rbac.authorization.kubernetes.io/autoupdate": "false" };
  await patch("system:monitoring", { metadata: { annotations }, rules: [own] });
  await cluster.api.send(`${ROLES}/view`, { method: "DELETE" });
  await restartServer();

  expect((await read(`${ROLES}/system:discovery`)).rules).toEqual([own, ...rules]);
  expect((await read(`${ROLES}/system:monitoring`)).rules).toEqual([own]);
  expect((await read(`${ROLES}/view`)).rules.length).toBeGreaterThan(10);
});
