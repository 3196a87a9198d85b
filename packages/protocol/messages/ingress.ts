// How load goes through the Ingress controller, and learns what became of each request there.

/** The kinds of object through which requests enter the cluster, by their names in a load's target. */
export const ENTRY_KINDS = { ingress: "Ingress", gateway: "Gateway", httproute: "HTTPRoute" } as const;

export type EntryKind = (typeof ENTRY_KINDS)[keyof typeof ENTRY_KINDS];

/** A load's target. The controller chooses each part that is left out from the object's own rules. */
export interface EntryQuery {
  readonly kind: EntryKind;
  readonly namespace: string;
  readonly name: string;
  readonly port?: number;
  readonly host?: string;
  readonly path?: string;
  readonly method?: string;
  readonly headers?: Readonly<Record<string, string>>;
}

/** Where and how to send a load's requests. */
export interface EntryRoute {
  readonly host: string;
  readonly path: string;
  readonly isTls: boolean;
  /** The built-in controller's port on the control plane's loopback. Absent if the user's own controller serves it. */
  readonly loopbackPort?: number;
  /** The Service that gets most of the requests: a backend, or else the user's own controller. */
  readonly service?: { readonly namespace: string; readonly name: string; readonly port: number };
  readonly endpointDelayMs: number;
  /** Set if the rule has the controller answer with a redirect. */
  readonly isRedirected?: true;
  /** The rule's annotations or fields that bear on requests, and that the built-in controller ignores. */
  readonly ignored?: readonly string[];
}

/** A request with this header is traced. The header does not reach the pod. */
export const TRACE_HEADER = "kubedrill-trace";
/** Names the pod that a traced request is being sent to, in an interim response before each try. */
export const POD_HEADER = "kubedrill-pod";
/** Gives the cause of an error that the controller itself answers a traced request with. */
export const CAUSE_HEADER = "kubedrill-cause";

export const INGRESS_CAUSES = [
  "no-route",
  "no-endpoint",
  "refused",
  "reset",
  "timeout",
  "not-http",
  "hollow",
  "overloaded",
] as const;

export type IngressCause = (typeof INGRESS_CAUSES)[number];
