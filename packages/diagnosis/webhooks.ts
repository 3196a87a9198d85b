// The findings on admission: webhooks that block writes, and the webhooks and policies that refuse an owner's pods.
import { WEBHOOK_FAILED, WEBHOOK_RECOVERED, webhookFieldPath } from "#kube/backend-events";
import { hasLabels } from "#kube/selectors";
import type {
  Event,
  KubeObject,
  MutatingWebhook,
  MutatingWebhookConfiguration,
  PodTemplateSpec,
} from "#kube/types";
import { NODE_LEASE_NAMESPACE } from "#protocol/settings/timings";
import {
  asWarning,
  isBlocking,
  pathStepOf,
  stuck,
  type Cause,
  type Finding,
  type OptionalLine,
} from "./finding.ts";
import type { SnapshotView } from "./snapshot-view.ts";

/** Writes there concern every object: cluster-scoped ones, leaders' Leases and nodes' heartbeats. */
const SHARED_NAMESPACES = ["", "kube-system", NODE_LEASE_NAMESPACE];

/** What a blocked write looks like from outside, where no event says more. */
const SYMPTOMS: readonly Cause[] = [
  "not-reconciled",
  "rolling-out",
  "rollout-stalled",
  "unscheduled",
  "terminating",
  "no-leader",
  "lost-node",
];

const MAX_EVIDENCE = 3;

interface StoredWebhook {
  readonly configuration: MutatingWebhookConfiguration;
  readonly webhook: MutatingWebhook;
}

const allWebhooks = ({ snapshot }: SnapshotView): StoredWebhook[] =>
  (snapshot.webhookConfigurations ?? []).flatMap((configuration) =>
    (configuration.webhooks ?? []).map((webhook) => ({ configuration, webhook })),
  );

const stepOf = ({ configuration }: StoredWebhook): string =>
  pathStepOf(configuration.kind.toLowerCase(), configuration);

const blockingSummary = (name: string): string =>
  `Webhook ${name} cannot be called, and its failurePolicy blocks writes`;

function remediesFor(stored: StoredWebhook): OptionalLine[] {
  const { service, url } = stored.webhook.clientConfig ?? {};
  return [
    service
      ? `Bring its server back: \`kubedrill why svc/${service.name} -n ${service.namespace}\` says what is wrong with its pods.`
      : `Bring its server at ${url} back.`,
    `Until then, set its failurePolicy to Ignore: \`kubectl edit ${stepOf(stored)}\`.`,
  ];
}

/** Whether the owner's pods are the ones that serve the webhook. */
function servesWebhook(
  view: SnapshotView,
  owner: Pick<KubeObject, "metadata">,
  { webhook }: StoredWebhook,
): boolean {
  const reference = webhook.clientConfig?.service;
  if (!reference || reference.namespace !== owner.metadata.namespace) return false;
  const selector = view.named("services", reference)?.spec.selector;
  const { template } = (owner as { spec?: { template?: PodTemplateSpec } }).spec ?? {};
  return selector !== undefined && hasLabels(selector, template?.metadata?.labels);
}

/** Explains the refusal of an owner's pods, if a webhook, an admission policy or Pod Security made it. */
export function admissionRefusal(
  view: SnapshotView,
  owner: Pick<KubeObject, "metadata">,
  message: string,
  evidence: readonly string[],
): Finding | undefined {
  const [, failed] = /failed calling webhook "([^"]+)"/.exec(message) ?? [];
  if (failed !== undefined) {
    const stored = allWebhooks(view).find(({ webhook }) => webhook.name === failed);
    if (!stored || !servesWebhook(view, owner, stored)) {
      return stuck("webhook", blockingSummary(failed), evidence, stored && remediesFor(stored));
    }
    const exclusion = `{key: kubernetes.io/metadata.name, operator: NotIn, values: [${owner.metadata.namespace}]}`;
    return stuck(
      "webhook",
      `Webhook ${failed} blocks the pods that serve it, so it cannot recover`,
      evidence,
      [
        `Exempt its own namespace: add ${exclusion} to the matchExpressions of its namespaceSelector, with \`kubectl edit ${stepOf(stored)}\`.`,
      ],
    );
  }
  const [, webhook] = /admission webhook "([^"]+)" denied/.exec(message) ?? [];
  const [, policy] = /ValidatingAdmissionPolicy '([^']+)'/.exec(message) ?? [];
  const [, level] = /violates PodSecurity "([^"]+)"/.exec(message) ?? [];
  const refuser =
    (webhook && `Webhook ${webhook}`) ??
    (policy && `ValidatingAdmissionPolicy ${policy}`) ??
    (level && `The namespace's Pod Security level ${level}`);
  const change = "Change the pod template as the message asks, or exempt these pods from the rule.";
  return refuser ? stuck("create-refused", `${refuser} refuses its pods`, evidence, [change]) : undefined;
}

/** The writes that the webhook, as it is now configured, has blocked since it last answered. */
function currentFailures(
  view: SnapshotView,
  { configuration: { metadata }, webhook }: StoredWebhook,
): Event[] {
  const own = (view.snapshot.webhookEvents ?? [])
    .filter(
      ({ involvedObject: { uid, resourceVersion, fieldPath } }) =>
        uid === metadata.uid &&
        resourceVersion === metadata.resourceVersion &&
        fieldPath === webhookFieldPath(webhook.name),
    )
    .sort((a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion));
  const since = own.findLastIndex(({ reason }) => reason === WEBHOOK_RECOVERED);
  return own.slice(since + 1).filter(({ reason }) => reason === WEBHOOK_FAILED);
}

/**
 * The webhooks that block writes in a subject's namespace, and that its `own` findings do not name yet. They count as
 * its cause only if it is blocked with nothing else to explain that.
 */
export function blockingWebhookFindings(
  view: SnapshotView,
  namespace: string | undefined,
  own: readonly Finding[],
): Finding[] {
  const blocking = own.filter(isBlocking);
  const isUnexplained = blocking.length > 0 && blocking.every(({ cause }) => SYMPTOMS.includes(cause));
  return allWebhooks(view).flatMap((stored) => {
    const { name } = stored.webhook;
    const failures = currentFailures(view, stored).filter(({ related }) =>
      [namespace, ...SHARED_NAMESPACES].includes(related?.namespace ?? ""),
    );
    const isNamed = own.some(
      ({ cause, summary }) => cause === "webhook" && summary.startsWith(`Webhook ${name} `),
    );
    if (failures.length === 0 || isNamed) return [];
    const evidence = failures.slice(-MAX_EVIDENCE).map((event) => view.quote(event));
    const finding = {
      ...stuck("webhook", blockingSummary(name), evidence, remediesFor(stored)),
      path: [stepOf(stored)],
    };
    // With no write since, nothing shows whether its server has come back.
    const summary = `Webhook ${name} failed its last call, and its failurePolicy blocks writes`;
    return [isUnexplained ? finding : { ...asWarning(finding), summary }];
  });
}
