import type { Container, HTTPGetAction, Probe } from "#kube/types";
import type { ProbeKind } from "#protocol/messages/probe-streak";
import type { Sandbox } from "../runtime/runtime-pod-cache.ts";

/** One run of one container, as probes and hooks reach it. */
export interface ProbeTarget {
  readonly instanceId: string;
  readonly container: Container;
  readonly sandbox: Sandbox;
}

export type ProbeOutcome =
  | { readonly result: "success"; readonly warning?: string }
  | { readonly result: "failure"; readonly message: string; readonly refused?: boolean }
  /** It could not be probed, which proves nothing. */
  | { readonly result: "error"; readonly message: string };

/** All that an agent sends to its containers' ports, and its exec probes. */
export interface Prober {
  /** Keeps to the probe's timeout, and never rejects. */
  probe(kind: ProbeKind, probe: Probe, target: ProbeTarget, signal: AbortSignal): Promise<ProbeOutcome>;
  /** Rejects if there is no answer. As in Kubernetes, any status code will do. */
  callHook(action: HTTPGetAction, target: ProbeTarget, signal: AbortSignal): Promise<void>;
}
