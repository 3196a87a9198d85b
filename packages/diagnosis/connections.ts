// Answers `why SERVICE --from CLIENT`: whether NetworkPolicies let one workload's pods reach a Service.
import type { Pod, Service } from "#kube/types";
import { warning, type Assessment } from "./finding.ts";
import { connectionFindings, dnsFinding } from "./network-policies.ts";
import type { NetworkView } from "./network-view.ts";

export function assessConnection(
  network: NetworkView | undefined,
  client: string,
  pod: Pod,
  service: Service,
): Assessment {
  const allowed = `no NetworkPolicy blocks ${client}`;
  if (!network) return { standing: allowed, findings: [] };
  const findings = [dnsFinding(network, pod) ?? [], connectionFindings(network, pod, service)].flat();
  if (findings.length === 0) return { standing: allowed, findings };
  if (network.snapshot.arePoliciesEnforced) return { standing: `${client} cannot reach it`, findings };
  const summaries = findings.map(({ summary }) => `on Kubernetes: ${summary}`);
  return {
    standing: `${client} can reach it here`,
    findings: [warning("policy-unenforced", "This cluster cannot enforce NetworkPolicies", summaries)],
  };
}
