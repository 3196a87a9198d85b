// An operator that keeps a Deployment for each Website. Every replica serves the webhook, and the leader reconciles.
import { execFileSync } from "node:child_process";
import { createServer } from "node:https";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { apply, call, find, listAndWatch, NAMESPACE } from "./kube.mjs";

const NAME = "website-operator";
const POD = process.env.POD_NAME;
const MAX_REPLICAS = 5;
const LEASE_SECONDS = 15;
const RENEW_DEADLINE_MS = 10_000;
const RETRY_MS = 2000;

/** Returns the key and certificate of the webhook. The first replica to start makes them for all. */
async function sharedCertificate() {
  const secrets = `/api/v1/namespaces/${NAMESPACE}/secrets`;
  const stored = await find(`${secrets}/${NAME}`);
  if (stored) return atob(stored.data.pem);
  const host = `${NAME}.${NAMESPACE}.svc`;
  const newKey = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 -keyout -".split(
    " ",
  );
  const names = ["-subj", `/CN=${NAME}`, "-addext", `subjectAltName=DNS:${host}`, "-config", "/dev/null"];
  const pem = execFileSync("openssl", [...newKey, ...names], { encoding: "utf8", stdio: "pipe" });
  return call("POST", secrets, { metadata: { name: NAME }, stringData: { pem } }).then(
    () => pem,
    (error) => (error.code === 409 ? sharedCertificate() : Promise.reject(error)),
  );
}

async function serveWebhook() {
  const pem = await sharedCertificate();
  const caBundle = btoa(pem.slice(pem.indexOf("-----BEGIN CERTIFICATE")));
  const configuration = `/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/${NAME}`;
  const patch = [{ op: "add", path: "/webhooks/0/clientConfig/caBundle", value: caBundle }];
  await call("PATCH", configuration, patch, "json-patch+json");

  const review = async (incoming, outgoing) => {
    const { apiVersion, kind, request } = await json(incoming);
    const allowed = request.object.spec.replicas <= MAX_REPLICAS;
    const status = allowed ? undefined : { message: `a Website has at most ${MAX_REPLICAS} replicas` };
    outgoing.setHeader("content-type", "application/json");
    outgoing.end(JSON.stringify({ apiVersion, kind, response: { uid: request.uid, allowed, status } }));
  };
  createServer({ key: pem, cert: pem }, (incoming, outgoing) =>
    review(incoming, outgoing).catch(() => outgoing.destroy()),
  ).listen(9443);
}

let seen = { version: undefined, atMs: 0 };

/** Takes or renews the Lease. It has run out once this pod has not seen it change for its duration. */
async function holdLease() {
  const leases = `/apis/coordination.k8s.io/v1/namespaces/${NAMESPACE}/leases`;
  const lease = await find(`${leases}/${NAME}`);
  const version = lease?.metadata.resourceVersion;
  if (version !== seen.version) seen = { version, atMs: Date.now() };
  if (lease && lease.spec.holderIdentity !== POD && Date.now() - seen.atMs < LEASE_SECONDS * 1000)
    return false;
  const renewTime = new Date().toISOString().replace("Z", "000Z");
  const spec = { holderIdentity: POD, leaseDurationSeconds: LEASE_SECONDS, renewTime };
  if (lease) await call("PUT", `${leases}/${NAME}`, { ...lease, spec });
  else await call("POST", leases, { metadata: { name: NAME }, spec });
  return true;
}

const tryToLead = () => holdLease().catch((error) => console.log(`lease: ${error.message}`));

/** A leader that cannot renew exits before another could take over. */
async function keepLeading() {
  const deadline = setTimeout(() => process.exit(1), RENEW_DEADLINE_MS);
  for (;;) {
    await sleep(RETRY_MS);
    if (await tryToLead()) deadline.refresh();
  }
}

async function reconcile({ metadata: { namespace, name, uid, generation }, spec, status }) {
  const owner = { apiVersion: "example.com/v1", kind: "Website", name, uid, controller: true };
  const labels = { website: name };
  const containers = [{ name: "web", image: spec.image }];
  await apply(`/apis/apps/v1/namespaces/${namespace}/deployments/${name}`, {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name, ownerReferences: [owner] },
    spec: {
      replicas: spec.replicas,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers } },
    },
  });
  if (status?.observedGeneration === generation) return;
  const path = `/apis/example.com/v1/namespaces/${namespace}/websites/${name}/status`;
  await call(
    "PATCH",
    path,
    { status: { observedGeneration: generation, reconciledBy: POD } },
    "merge-patch+json",
  );
  console.log(`reconciled ${namespace}/${name} at generation ${generation}`);
}

process.on("SIGTERM", () => process.exit(0));
await serveWebhook();
while (!(await tryToLead())) await sleep(RETRY_MS);
console.log("leading");
void keepLeading();
for (;;) {
  // After any failure, a new list shows all that is left to do.
  try {
    for await (const website of listAndWatch("/apis/example.com/v1/websites")) await reconcile(website);
  } catch (error) {
    console.log(`listing again after: ${error.message}`);
    await sleep(500);
  }
}
