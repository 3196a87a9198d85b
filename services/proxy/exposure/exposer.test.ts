import { expect, onTestFinished, test } from "vitest";
import { LOOPBACK_PORTS_ANNOTATION } from "#cluster/loopback-ports";
import { PortPool } from "#kit/port-pool";
import { aService, cachesOf } from "../services.fixtures.ts";
import { Exposer } from "./exposer.ts";
import { planPatches } from "./plan.ts";
import { ServicePorts } from "./service-ports.ts";

const annotations = (value) => ({ [LOOPBACK_PORTS_ANNOTATION]: value });
const annotated = (value) => ({ metadata: { annotations: annotations(value) } });
const balanced = { loadBalancer: { ingress: [{ ip: "127.0.0.1", ipMode: "Proxy" }] } };
const onHost = { "default/web:80": 13_001 };

test("a LoadBalancer gets its host port and an ingress, and then nothing more", () => {
  const spec = { type: "LoadBalancer" };
  expect(planPatches(aService("web", spec), new Map([[80, 12_001]]), onHost)).toMatchObject([
    { patch: annotated("80:13001") },
    { patch: { status: balanced }, subresource: "status" },
  ]);
  const done = aService("web", spec, { ...annotated("80:13001"), status: balanced });
  expect(planPatches(done, new Map(), onHost)).toEqual([]);
});

test("one that is a LoadBalancer no longer loses both", () => {
  const former = aService("web", {}, { ...annotated("80:13001"), status: balanced });
  expect(planPatches(former, new Map(), {})).toMatchObject([
    { patch: annotated(null) },
    { patch: { status: { loadBalancer: { ingress: null } } } },
  ]);
});

test("every request for host ports names all that are wanted", async () => {
  const { services } = cachesOf(
    aService("a", { type: "NodePort" }),
    aService("b", { type: "NodePort" }),
    aService("c"),
  );
  const requests = [];
  const setHostPorts = async (wanted) => requests.push(wanted.map(({ service }) => service)) && {};
  const exposer = new Exposer({ services, api: { patch: async () => {} }, setHostPorts });
  await exposer.restore();
  services.remove("default/a");
  for (const key of ["default/a", "default/b", "default/c"]) {
    await exposer.assign(key);
    await exposer.publish(key);
  }
  expect(requests).toEqual([["default/a:80", "default/b:80"], ["default/b:80"]]);
});

test("a new proxy takes back a published port, but not for two Services, nor one from outside the pool", async () => {
  const earlier = new PortPool();
  const port = await earlier.take();
  earlier.close();
  const pool = new PortPool();
  onTestFinished(() => pool.close());

  const all = Object.entries({ web: port, copy: port, chosen: 5432 }).map(([name, published]) =>
    aService(name, {}, annotated(`80:${published}`)),
  );
  const ports = new ServicePorts(pool);
  await ports.restore(all);
  for (const service of all) await ports.assign(`default/${service.metadata.name}`, service);
  const [web, copy, chosen] = ["web", "copy", "chosen"].map((name) => ports.of(`default/${name}`).get(80));
  expect(web).toBe(port);
  expect(new Set([web, copy, chosen, 5432, undefined]).size).toBe(5);
});
