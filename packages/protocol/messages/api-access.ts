// What the API server and the supervisor exchange about the requests of service accounts.
import type { AccountName } from "#kube/service-accounts";

export type ApiFaultEffect =
  /** `delay` holds each request, `lag` each event of a watch, and `expire` ends a watch once it is this old. */
  | { readonly type: "delay" | "lag" | "expire"; readonly ms: number }
  | {
      readonly type: "reject";
      readonly share: number;
      readonly status: number;
      readonly retryAfterSeconds?: number;
    };

/** A fault on the requests of one service account. */
export interface ApiFault {
  readonly id: number;
  readonly account: AccountName;
  /** Limits the fault to one resource: its plural, which its group may follow. */
  readonly resource?: string;
  readonly effect: ApiFaultEffect;
}

/** The requests of one client that a fault struck. */
export interface ApiFaultHit {
  readonly id: number;
  /** The pod that the client's token is bound to, if any. */
  readonly pod?: string;
  readonly count: number;
}

/** The requests of one kind by one pod, which RBAC refused and would refuse still. */
export interface Refusal {
  readonly podUid: string;
  readonly verb: string;
  /** A path that names no resource, or a resource. Its namespace is empty at the cluster scope. */
  readonly target:
    | { readonly path: string }
    | { readonly group: string; readonly resource: string; readonly namespace: string };
  /** The last of the 403 messages. */
  readonly message: string;
  readonly count: number;
  readonly lastAtMs: number;
}
