import { matchesRequiredNodeAffinity } from "#kube/node-affinity";
import { amountsOf, podRequests, type Amounts } from "#kube/pod-resources";
import { hostPortsOf } from "#kube/pods";
import { tolerates } from "#kube/taints";
import type { ContainerPort, Node, Pod } from "#kube/types";
import { NODE_SHUTDOWN } from "#kube/well-known";
import { forbiddenSysctl } from "../config/sysctls.ts";
import { pressureRejection } from "../eviction/evictions.ts";
import type { PressureCondition } from "../eviction/thresholds.ts";
import type { ReasonAndMessage } from "../state/pod-state.ts";

const CHECKED_FIRST = ["pods", "cpu", "memory", "ephemeral-storage"];
const ANY_ADDRESS = "0.0.0.0";

const requestsOf = (pod: Pod): Amounts => Object.assign(podRequests(pod.spec), { pods: 1 });

function portsConflict(a: ContainerPort, b: ContainerPort): boolean {
  const addresses = [a.hostIP || ANY_ADDRESS, b.hostIP || ANY_ADDRESS];
  const sameAddress = addresses[0] === addresses[1] || addresses.includes(ANY_ADDRESS);
  return a.hostPort === b.hostPort && (a.protocol ?? "TCP") === (b.protocol ?? "TCP") && sameAddress;
}

const predicateFailed = (reason: string, detail: string): ReasonAndMessage => ({
  reason,
  message: `Predicate ${reason} failed: ${detail}`,
});

/**
 * The node's own admission of pods (`pkg/kubelet/lifecycle/predicate.go`). Tracks the resources and host ports that
 * admitted pods have reserved.
 */
export class Admission {
  pressures: readonly PressureCondition[] = [];
  isShuttingDown = false;
  private readonly requestsByPod = new Map<string, Amounts>();
  private readonly hostPorts = new Map<string, ContainerPort[]>();
  private readonly used: Amounts = {};

  /**
   * Says why the node rejects a pod, if it does. The scheduler makes the same checks, but a pod can name its node,
   * and two schedulers can race.
   */
  rejectionOf(pod: Pod, node: Node): ReasonAndMessage | undefined {
    const pressure = pressureRejection(pod, this.pressures);
    if (pressure) return pressure;
    const sysctl = forbiddenSysctl(pod.spec);
    if (sysctl) return { reason: "SysctlForbidden", message: sysctl };
    if (pod.spec.os && pod.spec.os.name !== "linux") {
      return {
        reason: "PodOSNotSupported",
        message: "Failed to admit pod as the OS field doesn't match node OS",
      };
    }
    const shortage = this.shortageFor(pod, node);
    if (shortage) return shortage;
    if (!matchesRequiredNodeAffinity(pod.spec, node)) {
      return predicateFailed("NodeAffinity", "node(s) didn't match Pod's node affinity/selector");
    }
    const taken = [...this.hostPorts.values()].flat();
    if (hostPortsOf(pod.spec).some((wanted) => taken.some((port) => portsConflict(wanted, port)))) {
      return predicateFailed("NodePorts", "node(s) didn't have free ports for the requested pod ports");
    }
    if (
      node.spec.taints?.some(
        (taint) => taint.effect === "NoExecute" && !tolerates(pod.spec.tolerations, taint),
      )
    ) {
      return predicateFailed("TaintToleration", "node(s) had taints that the pod didn't tolerate");
    }
    return this.isShuttingDown ? NODE_SHUTDOWN.rejected : undefined;
  }

  reserve(pod: Pod): void {
    const requests = requestsOf(pod);
    const ports = hostPortsOf(pod.spec);
    this.requestsByPod.set(pod.metadata.uid, requests);
    if (ports.length > 0) this.hostPorts.set(pod.metadata.uid, ports);
    this.addToUsed(requests, 1);
  }

  release(uid: string): void {
    this.addToUsed(this.requestsByPod.get(uid) ?? {}, -1);
    this.requestsByPod.delete(uid);
    this.hostPorts.delete(uid);
  }

  private addToUsed(requests: Amounts, sign: number): void {
    for (const [name, amount] of Object.entries(requests))
      this.used[name] = (this.used[name] ?? 0) + sign * amount;
  }

  private shortageFor(pod: Pod, node: Node): ReasonAndMessage | undefined {
    const requests = requestsOf(pod);
    const allocatable = amountsOf(node.status.allocatable);
    for (const name of new Set([...CHECKED_FIRST, ...Object.keys(requests)])) {
      // An extended resource that the node does not list may be managed for the whole cluster.
      if (name.includes("/") && !(name in allocatable)) continue;
      const requested = requests[name] ?? 0;
      const used = this.used[name] ?? 0;
      const capacity = allocatable[name] ?? 0;
      if (requested === 0 || requested <= capacity - used) continue;
      return {
        reason: `OutOf${name}`,
        message: `Node didn't have enough resource: ${name}, requested: ${requested}, used: ${used}, capacity: ${capacity}`,
      };
    }
    return undefined;
  }
}
