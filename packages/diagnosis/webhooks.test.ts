import { expect, test } from "vitest";
import { CREATED_AT, storedObject } from "#kube/objects.fixtures";
import { replicaSets, services, validatingWebhookConfigurations } from "#kube/resources";
import { diagnose } from "./diagnose.ts";

const NAME = "check.example.com";
const labels = { app: "web" };
const configuration = storedObject(validatingWebhookConfigurations, "check", {
  metadata: { resourceVersion: "5" },
  webhooks: [{ name: NAME, clientConfig: { service: { namespace: "default", name: "hook" } } }],
});

const eventOf = (resourceVersion, reason, namespace, configurationVersion = "5") => ({
  metadata: { resourceVersion, creationTimestamp: CREATED_AT },
  involvedObject: {
    uid: configuration.metadata.uid,
    resourceVersion: configurationVersion,
    fieldPath: `webhooks{${NAME}}`,
  },
  reason,
  related: { namespace },
});
const failed = eventOf("9", "WebhookFailed", "default");

function findingsOf({ replicas = 1, message = undefined, selector = { app: "hook" }, webhookEvents = [] }) {
  const conditions = message && [{ type: "ReplicaFailure", status: "True", message }];
  const set = storedObject(replicaSets, "web", {
    spec: { replicas, template: { metadata: { labels } } },
    status: { observedGeneration: 1, conditions },
  });
  const snapshot = {
    nowMs: Date.parse(CREATED_AT),
    replicaSets: [set],
    services: [storedObject(services, "hook", { spec: { selector } })],
    webhookConfigurations: [configuration],
    webhookEvents,
  };
  const { findings } = diagnose(snapshot, { kind: "ReplicaSet", namespace: "default", name: "web" });
  return findings
    .filter(({ cause }) => cause !== "rolling-out")
    .map(({ severity, summary }) => `${severity}: ${summary}`);
}

const BLOCKS = `Webhook ${NAME} cannot be called, and its failurePolicy blocks writes`;
const unanswered = `Internal error occurred: failed calling webhook "${NAME}": failed to call webhook`;

test.each([
  [
    "is named once when it blocks pods",
    { message: unanswered, webhookEvents: [failed] },
    [`stuck: ${BLOCKS}`],
  ],
  [
    "cannot recover if they are its own",
    { message: unanswered, selector: labels },
    [`stuck: Webhook ${NAME} blocks the pods that serve it, so it cannot recover`],
  ],
  [
    "is named when it denies them",
    { message: `admission webhook "${NAME}" denied the request: no` },
    [`stuck: Webhook ${NAME} refuses its pods`],
  ],
  ["explains what nothing else does", { webhookEvents: [failed] }, [`stuck: ${BLOCKS}`]],
  [
    "is a warning for a whole workload",
    { replicas: 0, webhookEvents: [failed] },
    [`warning: Webhook ${NAME} failed its last call, and its failurePolicy blocks writes`],
  ],
  [
    "concerns everyone if it blocks leaders' Leases",
    { webhookEvents: [eventOf("9", "WebhookFailed", "kube-system")] },
    [`stuck: ${BLOCKS}`],
  ],
  ["is not blamed in another namespace", { webhookEvents: [eventOf("9", "WebhookFailed", "other")] }, []],
  ["is not blamed once it answers", { webhookEvents: [eventOf("10", "WebhookRecovered"), failed] }, []],
  [
    "is not blamed once it is reconfigured",
    { webhookEvents: [eventOf("9", "WebhookFailed", "default", "4")] },
    [],
  ],
])("a webhook %s", (_name, state, findings) => {
  expect(findingsOf(state)).toEqual(findings);
});
