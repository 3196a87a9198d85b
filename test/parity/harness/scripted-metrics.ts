import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { dirname, join } from "node:path";
import { waitFor } from "../../support/wait.ts";

const [GROUP, VERSION] = ["external.metrics.k8s.io", "v1beta1"];
const API_VERSION = `${GROUP}/${VERSION}`;
const SERVICES = "/api/v1/namespaces/kube-system/services";
const API_SERVICES = "/apis/apiregistration.k8s.io/v1/apiservices";

function answer(path, values) {
  if (path === `/apis/${API_VERSION}`) {
    const resources = [{ name: "queue", namespaced: true, kind: "ExternalMetricValueList", verbs: ["list"] }];
    return { kind: "APIResourceList", apiVersion: "v1", groupVersion: API_VERSION, resources };
  }
  const [namespace, metricName] = path.split("/").slice(-2);
  const value = values.get(`${namespace}/${metricName}`);
  if (value === undefined) return { kind: "Status", apiVersion: "v1", status: "Failure", code: 404 };
  const items = [{ metricName, timestamp: new Date().toISOString(), value: String(value) }];
  return { kind: "ExternalMetricValueList", apiVersion: API_VERSION, metadata: {}, items };
}

/**
 * Serves external metrics to the reference cluster, on the loopback that `cluster run` shares with its API
 * server. Call `stop`: a dead APIService blocks the deletion of every namespace.
 */
export async function serveMetrics(client, kubeconfig) {
  const values = new Map();
  const [key, cert] = ["api.key", "api.crt"].map((file) => readFileSync(join(dirname(kubeconfig), file)));
  const server = createServer({ key, cert }, (request, response) => {
    const body = answer(request.url.split("?")[0], values);
    response.writeHead(body.code ?? 200, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const service = { namespace: "kube-system", name: "scripted-metrics", port: server.address().port };
  const unregister = async () => {
    await client.send("DELETE", `${API_SERVICES}/${VERSION}.${GROUP}`);
    await client.send("DELETE", `${SERVICES}/${service.name}`);
  };
  await unregister();
  await client.sendOrThrow("POST", SERVICES, {
    metadata: { name: service.name },
    spec: { type: "ExternalName", externalName: "127.0.0.1" },
  });
  const priorities = { groupPriorityMinimum: 100, versionPriority: 100 };
  await client.sendOrThrow("POST", API_SERVICES, {
    metadata: { name: `${VERSION}.${GROUP}` },
    spec: { group: GROUP, version: VERSION, service, insecureSkipTLSVerify: true, ...priorities },
  });
  await waitFor("the scripted metrics", () => client.sendOrThrow("GET", `/apis/${API_VERSION}`));
  return {
    setMetric: (namespace, name, value) => values.set(`${namespace}/${name}`, value),
    async stop() {
      await unregister();
      server.close().closeAllConnections();
    },
  };
}
