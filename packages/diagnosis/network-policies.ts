// Finds the connections that NetworkPolicies block, and names the policies.
import { listInWords, plural } from "#base/words";
import { envAndArgsOf, namesService } from "#kube/mentions";
import { keyFor, keyOf } from "#kube/meta";
import { formatSelector } from "#kube/selectors";
import type { NetworkPolicy, NetworkPolicyPeer, Pod, Service, ServicePort } from "#kube/types";
import {
  API_SERVER,
  DNS_SERVER,
  INTENDED_CLIENT,
  isSubjectToPolicy,
  OUTSIDE_CLIENT,
  partyOfPod,
} from "#network-policy/parties";
import { allowsPort, blocksOf, DIRECTIONS, peerMatches, rulesOf, selects } from "#network-policy/policies";
import type { Block, Direction, PolicyRule } from "#network-policy/policies";
import { DNS_PORT } from "#protocol/names/network";
import { asWarning, stuck, warning, type Assessment, type Cause, type Finding } from "./finding.ts";
import type { BlockedPod, NetworkView } from "./network-view.ts";

const MAX_RULES_SHOWN = 4;
/** The names of ports, and the selectors of clients, that are for monitoring and not for the app's users. */
const MONITORING = /metrics|prom|exporter|telemetry|monitor|observab|health|admin|debug/i;
const DEFAULT_WEBHOOK_PORT = 443;
const KONNECTIVITY_AGENT = {
  identities: [{ namespace: "kube-system", labels: { "k8s-app": "konnectivity-agent" } }],
  addresses: [],
};
const DNS_RULE =
  "Add an egress rule for port 53, over UDP and TCP, to the namespace with kubernetes.io/metadata.name=kube-system.";

function peerText({ ipBlock, namespaceSelector, podSelector = {} }: NetworkPolicyPeer): string {
  if (ipBlock) return ipBlock.cidr + (ipBlock.except?.length ? ` except ${ipBlock.except.join(", ")}` : "");
  const pods = formatSelector(podSelector) ? `pods with ${formatSelector(podSelector)}` : "all pods";
  if (!namespaceSelector) return `${pods} in its own namespace`;
  return formatSelector(namespaceSelector)
    ? `${pods} in namespaces with ${formatSelector(namespaceSelector)}`
    : `${pods} in any namespace`;
}

function ruleText({ peers, ports }: PolicyRule, direction: Direction): string {
  const portTexts = ports.map(
    ({ port = "any port", endPort, protocol }) => `${port}${endPort ? `-${endPort}` : ""}/${protocol}`,
  );
  return `${portTexts.join(", ") || "any port"} ${direction === "Egress" ? "to" : "from"} ${peers.map(peerText).join(" or ") || "anywhere"}`;
}

function blockLines({ direction, policies }: Block): string[] {
  return policies.map((policy) => {
    const rules = rulesOf(policy, direction).map((rule) => ruleText(rule, direction));
    const shown = [...rules.slice(0, MAX_RULES_SHOWN), ...(rules.length > MAX_RULES_SHOWN ? ["…"] : [])];
    const allowed =
      rules.length > 0
        ? `as ${direction.toLowerCase()} only ${shown.join("; ")}`
        : `no ${direction.toLowerCase()}`;
    return `NetworkPolicy ${keyOf(policy)} allows ${allowed}`;
  });
}

/** A finding on a blocked connection, with the policies that it names. */
export interface PolicyFinding extends Finding {
  readonly policies: readonly string[];
}

function blocked(
  cause: Cause,
  what: string,
  blocks: readonly Block[],
  changes: readonly string[],
  more: string[] = [],
): PolicyFinding {
  const policies = [...new Set(blocks.flatMap((block) => block.policies))];
  const names = listInWords(
    policies.map(({ metadata }) => metadata.name),
    "and",
  );
  const summary = `${policies.length > 1 ? `NetworkPolicies ${names} block` : `NetworkPolicy ${names} blocks`} ${what}`;
  return {
    ...stuck(cause, summary, [...more, ...blocks.flatMap(blockLines)], changes),
    policies: policies.map(keyOf),
  };
}

const harmless = (finding: PolicyFinding): PolicyFinding => ({ ...finding, ...asWarning(finding) });

function blockedAtPort(
  cause: Cause,
  who: string,
  service: Service,
  port: ServicePort,
  first: BlockedPod,
): PolicyFinding {
  const { number, blocks, pod } = first;
  const changes = blocks.map(({ direction }) =>
    direction === "Ingress"
      ? `Add an ingress rule for port ${number} to a policy that selects the pods of ${service.metadata.name}.`
      : `Add an egress rule for port ${number} to a policy that selects the client.`,
  );
  const trap =
    number === port.port
      ? []
      : [`port ${port.port} leads to port ${number} of ${pod.metadata.name}, and a policy sees only that`];
  return blocked(
    cause,
    `${who} on port ${port.port} of Service ${service.metadata.name}`,
    blocks,
    changes,
    trap,
  );
}

/** The findings on each port of a Service that a pod cannot reach. */
export function connectionFindings(
  view: NetworkView,
  client: Pod,
  service: Service,
  ports = service.spec.ports ?? [],
): PolicyFinding[] {
  return ports.flatMap((port) => {
    const [first] = view
      .blockedPods(partyOfPod(client), service, port)
      .filter(({ pod }) => pod.metadata.uid !== client.metadata.uid);
    return first
      ? [blockedAtPort("policy-blocked", `connections from ${client.metadata.name}`, service, port, first)]
      : [];
  });
}

export function dnsFinding(view: NetworkView, pod: Pod): PolicyFinding | undefined {
  const port = { protocol: "UDP", number: DNS_PORT };
  const blocks = blocksOf({ client: partyOfPod(pod), server: DNS_SERVER, port }, view);
  return blocks.length > 0
    ? blocked("policy-blocked", "DNS, so its pods can look up no name", blocks, [DNS_RULE])
    : undefined;
}

/** The findings on what a pod calls: DNS, and the Services that its settings name. */
export function outboundFindings(view: NetworkView, pod: Pod): PolicyFinding[] {
  if (!view.snapshot.arePoliciesEnforced || view.policies.length === 0) return [];
  const settings = envAndArgsOf(pod.spec);
  const called = [...view.services.values()].filter(({ metadata }) =>
    namesService(settings, pod.metadata.namespace, metadata),
  );
  const calls = called.flatMap((service) => {
    const {
      metadata: { name },
      spec: { ports = [] },
    } = service;
    const named = ports.filter(({ port }) =>
      settings.some((text) => new RegExp(String.raw`${name}[\w.-]*:${port}\b`).test(text)),
    );
    const findings = connectionFindings(view, pod, service, named.length > 0 ? named : ports);
    // A setting that names a Service does not prove a call. With no port named, any that is open may be the one.
    const isBlocked = named.length > 0 || findings.length === ports.length;
    return isBlocked ? findings.map((each): PolicyFinding => ({ ...each, cause: "policy-may-block" })) : [];
  });
  const dns = dnsFinding(view, pod);
  if (!dns) return calls;
  if (called[0])
    return [
      { ...dns, evidence: [`its settings name Service ${called[0].metadata.name}`, ...dns.evidence] },
      ...calls,
    ];
  // A pod that may reach nothing needs no names.
  const mayCall = view.policies.some(
    (policy) => selects(policy, partyOfPod(pod)) && rulesOf(policy, "Egress").length > 0,
  );
  return [{ ...harmless(dns), cause: mayCall ? "policy-may-block" : "policy-note" }];
}

/** The finding on a webhook's port that the API server cannot reach. */
function webhookFinding(view: NetworkView, service: Service, port: ServicePort): PolicyFinding | undefined {
  const { mutatingWebhooks, validatingWebhooks } = view.snapshot;
  const isWebhook = [...mutatingWebhooks, ...validatingWebhooks]
    .flatMap(({ webhooks = [] }) => webhooks.flatMap(({ clientConfig }) => clientConfig.service ?? []))
    .some((each) => keyFor(each) === keyOf(service) && (each.port ?? DEFAULT_WEBHOOK_PORT) === port.port);
  const [first] = isWebhook ? view.blockedPods(API_SERVER, service, port) : [];
  if (!first) return undefined;
  // On GKE and AKS the API server calls through an agent in kube-system, which a selector can match.
  const mayWork = view.blockedPods(KONNECTIVITY_AGENT, service, port).length === 0;
  const finding = blockedAtPort(
    mayWork ? "policy-may-block" : "policy-blocked",
    "the API server's calls to the webhook",
    service,
    port,
    first,
  );
  return {
    ...finding,
    changes: [`Allow port ${first.number} with no \`from\`, or from an ipBlock: the API server is no pod.`],
  };
}

/** The findings on the ports of a Service that their clients cannot reach. */
export function inboundFindings(
  view: NetworkView,
  service: Service,
): (PolicyFinding & { readonly port: number })[] {
  if (!view.snapshot.arePoliciesEnforced) return [];
  const { type, ports = [] } = service.spec;
  return ports.flatMap((port) => {
    const [closed] = view.blockedPods(INTENDED_CLIENT, service, port);
    const [inward] = type === "LoadBalancer" ? view.blockedPods(OUTSIDE_CLIENT, service, port) : [];
    const first = closed ?? inward;
    if (!first) {
      const finding = webhookFinding(view, service, port);
      return finding ? [{ ...finding, port: port.port }] : [];
    }
    const finding = blockedAtPort(
      "policy-blocked",
      closed ? "every client" : "clients outside the cluster",
      service,
      port,
      first,
    );
    const isSpare = ports.length > 1 && MONITORING.test(port.name ?? "");
    return [
      { ...(isSpare ? { ...harmless(finding), cause: "policy-note" as const } : finding), port: port.port },
    ];
  });
}

/**
 * A peer that is allowed on the port, and is for pods of another namespace that this cluster does not have. It may be
 * the user's Ingress controller.
 */
function unknownClientOf(
  view: NetworkView,
  { pod, number, blocks }: BlockedPod,
): NetworkPolicyPeer | undefined {
  const isUnknown = (peer: NetworkPolicyPeer, policy: NetworkPolicy): boolean =>
    peer.namespaceSelector !== undefined &&
    !MONITORING.test(peerText(peer)) &&
    !view.pods.some((other) => peerMatches(peer, policy, partyOfPod(other), view));
  const peersOf = (policy: NetworkPolicy): NetworkPolicyPeer[] =>
    rulesOf(policy, "Ingress")
      .filter((rule) => allowsPort(rule, partyOfPod(pod), { protocol: "TCP", number }))
      .flatMap(({ peers }) => peers.filter((peer) => isUnknown(peer, policy)));
  return blocks.flatMap(({ policies }) => policies.flatMap(peersOf))[0];
}

/** The finding on a Service port that the built-in Ingress controller cannot reach. */
export function controllerFinding(
  view: NetworkView,
  service: Service,
  port: ServicePort,
): PolicyFinding | undefined {
  const { party, isAssumed } = view.controller;
  const [first] = view.snapshot.arePoliciesEnforced ? view.blockedPods(party, service, port) : [];
  if (!first) return undefined;
  const unknown = isAssumed ? unknownClientOf(view, first) : undefined;
  const finding = blockedAtPort(
    unknown ? "policy-may-block" : "policy-blocked",
    "the Ingress controller",
    service,
    port,
    first,
  );
  const namespaces = [...new Set(party.identities.map(({ namespace }) => namespace))];
  const where =
    namespaces.length > 0
      ? `a pod in namespace ${listInWords(namespaces.slice(0, 3), "or")}`
      : "a client outside the cluster";
  const setting =
    unknown &&
    `If your controller is among the ${peerText(unknown)}, say so with ingress.runsAs in the cluster file.`;
  return {
    ...finding,
    evidence: [
      ...finding.evidence,
      `the built-in controller counts as ${where}${namespaces.length > 3 ? ", or of another usual install" : ""}`,
    ],
    changes: [...(setting ? [setting] : []), ...finding.changes],
  };
}

/** The warnings on the parts of a policy that have no effect. */
function idleParts(view: NetworkView, policy: NetworkPolicy): Finding[] {
  const parties = [...view.pods.map((pod) => partyOfPod(pod)), DNS_SERVER, view.controller.party];
  return DIRECTIONS.flatMap((direction) => {
    const rules = rulesOf(policy, direction);
    if (rules.length > 0 && !policy.spec.policyTypes?.includes(direction)) {
      const summary = `Its ${direction.toLowerCase()} rules have no effect`;
      return [warning("policy-note", summary, [], [`Add ${direction} to spec.policyTypes.`])];
    }
    return rules
      .flatMap(({ peers }) => peers)
      .filter((peer) => !peer.ipBlock && !parties.some((party) => peerMatches(peer, policy, party, view)))
      .map((peer) => warning("policy-note", `It allows ${peerText(peer)}, and there is no such pod here`));
  });
}

export function diagnoseNetworkPolicy(view: NetworkView, policy: NetworkPolicy): Assessment {
  if (!view.snapshot.arePoliciesEnforced) {
    const summary = "This cluster cannot enforce NetworkPolicies, so all traffic is allowed";
    const change = "They need namespaces and nftables. `kubedrill doctor` says what this machine lacks.";
    return {
      standing: "it is not enforced",
      findings: [warning("policy-unenforced", summary, [], [change])],
    };
  }
  const selected = view.pods.filter((pod) => isSubjectToPolicy(pod) && selects(policy, partyOfPod(pod)));
  const types = listInWords(
    (policy.spec.policyTypes ?? []).map((type) => type.toLowerCase()),
    "and",
  );
  const standing = `it restricts the ${types} of ${plural(selected.length, "pod")}`;
  if (selected.length === 0) {
    const evidence = `its podSelector is ${formatSelector(policy.spec.podSelector ?? {}) || "empty"}`;
    return { standing, findings: [warning("selects-nothing", "The policy selects no pod", [evidence])] };
  }
  // The pods of one template have the same findings.
  const unlike = new Map(
    view.pods.map((pod) => [
      `${pod.metadata.namespace} ${pod.metadata.generateName ?? pod.metadata.name}`,
      pod,
    ]),
  );
  const findings = [
    ...[...unlike.values()].flatMap((pod) =>
      outboundFindings(view, pod).map((each) => ({ ...each, path: [`pod/${pod.metadata.name}`] })),
    ),
    ...[...view.services.values()].flatMap((service) => inboundFindings(view, service)),
  ];
  const own = findings.filter(({ policies }) => policies.includes(keyOf(policy)));
  return { standing, findings: [...own, ...idleParts(view, policy)] };
}
