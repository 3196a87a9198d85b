import { expect, test } from "vitest";
import { LOOPBACK_PORTS_ANNOTATION } from "#pod-network/loopback-ports";
import { routedNetwork } from "#pod-network/routed-network";
import { aService, cachesOf } from "../services.fixtures.ts";
import { ExternalAccessController } from "./controller.ts";
import { planStatusPatch } from "./plan.ts";

const annotated = (value) => ({ metadata: { annotations: { [LOOPBACK_PORTS_ANNOTATION]: value } } });
const balanced = { loadBalancer: { ingress: [{ ip: "127.0.0.1", ipMode: "Proxy" }] } };

test("a LoadBalancer gets an ingress, and then nothing more", () => {
  const spec = { type: "LoadBalancer" };
  expect(planStatusPatch(aService("web", spec))).toMatchObject({ status: balanced });
  expect(planStatusPatch(aService("web", spec, { status: balanced }))).toBeUndefined();
});

test("one that is a LoadBalancer no longer loses it", () => {
  expect(planStatusPatch(aService("web", {}, { status: balanced }))).toMatchObject({
    status: { loadBalancer: { ingress: null } },
  });
});

test("every request for host ports names all that are wanted, and no NodePort Service is written to", async () => {
  const { services } = cachesOf(
    aService("a", { type: "NodePort" }, annotated("80:13001")),
    aService("b", { type: "NodePort" }, annotated("80:13002")),
    aService("c"),
  );
  const requests = [];
  const setHostPorts = async (wanted) =>
    void requests.push(wanted.map(({ service, port }) => `${service} ${port}`));
  const externalAccess = new ExternalAccessController({
    services,
    api: {},
    setHostPorts,
    podNetwork: routedNetwork,
  });
  await externalAccess.restore();
  services.remove("default/a");
  for (const key of ["default/a", "default/b", "default/c"]) await externalAccess.reconcile(key);
  expect(requests).toEqual([["default/a:80 13001", "default/b:80 13002"], ["default/b:80 13002"]]);
});
