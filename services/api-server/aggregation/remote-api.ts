// One group version that an APIService hands to another server.
// Upstream: staging/src/k8s.io/kube-aggregator/pkg/apiserver/handler_proxy.go.
import type { ClientRequest, OutgoingHttpHeaders } from "node:http";
import { messageOf } from "#base/errors";
import { ApiError } from "#kube/api-error";
import { isConditionTrue } from "#kube/conditions";
import { isJsonObject } from "#kube/json";
import { apiVersionOf } from "#kube/resources";
import type { APIService } from "#kube/types";
import type { UserInfo } from "../auth/user.ts";
import type { BackendAnswer, BackendRequest, Backends } from "../backends/backends.ts";
import { statusErrorText } from "../backends/go-errors.ts";

/** Shorter than the period of the autoscaler, which makes most of the components' requests. */
const COMPONENT_TIMEOUT_SECONDS = 10;

/** An entry of an APIResourceList. The name of a subresource has a slash. */
export interface DiscoveredResource {
  readonly name: string;
  readonly singularName?: string;
  readonly kind?: string;
  readonly group?: string;
  readonly version?: string;
  readonly namespaced?: boolean;
  readonly verbs: readonly string[];
  readonly shortNames?: readonly string[];
  readonly categories?: readonly string[];
}

export interface RemoteDeps {
  readonly backends: Backends;
  /** The certificate by which the other server knows that it may trust the identity headers. */
  readonly frontProxy: { readonly certificatePem: string; readonly keyPem: string };
}

type ForwardedRequest = Omit<BackendRequest, "cert" | "key">;

/** Node writes a header's characters as single bytes, and the other server reads UTF-8. */
const headerText = (text: string): string => Buffer.from(text).toString("latin1");

function identityHeaders({ username, uid, groups, extra = {} }: UserInfo): OutgoingHttpHeaders {
  const escape = (key: string): string =>
    encodeURIComponent(key).replaceAll("(", "%28").replaceAll(")", "%29");
  return {
    "x-remote-user": headerText(username),
    ...(uid && { "x-remote-uid": headerText(uid) }),
    "x-remote-group": groups.map(headerText),
    ...Object.fromEntries(
      Object.entries(extra).map(([key, values]) => [`x-remote-extra-${escape(key)}`, values.map(headerText)]),
    ),
  };
}

export const unreachable = (reason: string): ApiError =>
  new ApiError(503, "ServiceUnavailable", `error trying to reach service: ${reason}`);

function parseOrUndefined(body: Buffer): unknown {
  try {
    return JSON.parse(body.toString());
  } catch {
    return undefined;
  }
}

export class RemoteApi {
  readonly group: string;
  readonly version: string;
  readonly apiVersion: string;

  /** `resources` is undefined if the other server's discovery could not be read. */
  constructor(
    readonly apiService: APIService,
    private readonly resources: readonly DiscoveredResource[] | undefined,
    private readonly deps: RemoteDeps,
  ) {
    this.group = apiService.spec.group ?? "";
    this.version = apiService.spec.version ?? "";
    this.apiVersion = apiVersionOf(this);
  }

  get isAvailable(): boolean {
    return isConditionTrue(this.apiService.status.conditions, "Available");
  }

  /** What the other server says it has, or undefined while discovery is stale. */
  get discovered(): readonly DiscoveredResource[] | undefined {
    return this.isAvailable ? this.resources : undefined;
  }

  /** Starts a request in a user's name. The headers must hold no identity of the caller's own choosing. */
  open(user: UserInfo, request: ForwardedRequest): ClientRequest {
    return this.deps.backends.open(this.apiService.spec, this.inNameOf(user, request));
  }

  exchange(
    user: UserInfo,
    request: ForwardedRequest,
    timeoutSeconds: number,
    body?: Buffer,
  ): Promise<BackendAnswer> {
    return this.deps.backends.exchange(
      this.apiService.spec,
      this.inNameOf(user, request),
      timeoutSeconds,
      body,
    );
  }

  /** Makes a component's request, and returns the JSON of the answer. `subject` completes the text of a failure. */
  async call(user: UserInfo, request: ForwardedRequest, subject: string, body?: Buffer): Promise<unknown> {
    const answer = this.isAvailable
      ? await this.exchange(user, request, COMPONENT_TIMEOUT_SECONDS, body).catch((error: unknown) => {
          throw unreachable(messageOf(error));
        })
      : { status: 503, body: Buffer.alloc(0) };
    const json = parseOrUndefined(answer.body);
    if (answer.status < 300 && isJsonObject(json)) return json;
    const code = answer.status < 400 ? 502 : answer.status;
    if (isJsonObject(json) && json.kind === "Status") throw ApiError.fromStatus({ ...json, code });
    throw new ApiError(
      code,
      code === 404 ? "NotFound" : "",
      `${statusErrorText(code, answer.body.toString())} (${subject})`,
    );
  }

  private inNameOf(user: UserInfo, request: ForwardedRequest): BackendRequest {
    const { certificatePem: cert, keyPem: key } = this.deps.frontProxy;
    return { ...request, cert, key, headers: { ...request.headers, ...identityHeaders(user) } };
  }
}

/** Reads an APIResourceList, leaving out malformed entries. Undefined if the text is no JSON object. */
export function readResourceList(body: Buffer): DiscoveredResource[] | undefined {
  const list = parseOrUndefined(body);
  if (!isJsonObject(list)) return undefined;
  return (Array.isArray(list.resources) ? list.resources : []).flatMap((entry: unknown) =>
    isJsonObject(entry) && typeof entry.name === "string"
      ? [{ ...entry, name: entry.name, verbs: Array.isArray(entry.verbs) ? (entry.verbs as string[]) : [] }]
      : [],
  );
}
