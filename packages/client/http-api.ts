import { readFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import { createInterface } from "node:readline";
import { json, text } from "node:stream/consumers";
import { messageOf, UserError } from "#base/errors";
import { ApiError } from "#kube/api-error";
import type { ObjectName } from "#kube/meta";
import { pods, type Resource } from "#kube/resources";
import type { KubeObject, Status } from "#kube/types";
import { UNDELAYED_HEADER } from "#protocol/messages/faults";
import type { StateFolder } from "#state/state-folder";

const SILENCE_LIMIT_MS = 30_000;
const PATCH_TYPES = {
  merge: "application/merge-patch+json",
  strategic: "application/strategic-merge-patch+json",
  json: "application/json-patch+json",
  apply: "application/apply-patch+yaml",
};

export interface PatchOptions {
  /** `apply` is server-side, and takes its fields from whoever holds them. */
  readonly type?: keyof typeof PATCH_TYPES;
  readonly subresource?: string;
  readonly manager?: string;
}

export interface WatchEvent<T> {
  readonly type: "ADDED" | "MODIFIED" | "DELETED";
  readonly object: T;
}

interface Call {
  readonly body?: unknown;
  readonly contentType?: string;
  readonly signal?: AbortSignal;
}

/** The kubeconfig as the supervisor writes it. */
interface Kubeconfig {
  readonly clusters: [
    { readonly cluster: { readonly server: string; "certificate-authority-data": string } },
  ];
  readonly users: [{ readonly user: { readonly token: string } }];
}

function pathOf({ id, apiVersion, namespaced }: Resource<unknown>, namespace?: string): string {
  const scope = namespaced && namespace ? `/namespaces/${encodeURIComponent(namespace)}` : "";
  return `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}${scope}/${id.split(".")[0] ?? id}`;
}

const objectPath = (resource: Resource<unknown>, { namespace, name }: ObjectName): string =>
  `${pathOf(resource, namespace)}/${encodeURIComponent(name)}`;

type Query = Readonly<Record<string, string>>;

const withQuery = (path: string, query: Query): string => `${path}?${new URLSearchParams(query).toString()}`;

/** The Kubernetes API of a running cluster, for commands that must work without kubectl. */
export class HttpApi {
  onWarning: (warning: string) => void = () => {};
  private readonly server: string;
  private readonly token: string;
  private readonly agent: Agent;

  constructor(folder: StateFolder) {
    const { clusters, users } = JSON.parse(readFileSync(folder.kubeconfig, "utf8")) as Kubeconfig;
    const [{ cluster }] = clusters;
    this.server = cluster.server;
    this.token = users[0].user.token;
    this.agent = new Agent({
      keepAlive: true,
      ca: Buffer.from(cluster["certificate-authority-data"], "base64"),
    });
  }

  get<T>(resource: Resource<T>, name: ObjectName): Promise<T> {
    return this.send("GET", objectPath(resource, name));
  }

  async list<T>(resource: Resource<T>, namespace?: string, signal?: AbortSignal): Promise<T[]> {
    return (await this.listing(resource, namespace, signal)).items;
  }

  listing<T>(
    resource: Resource<T>,
    namespace?: string,
    signal?: AbortSignal,
    query: Query = {},
  ): Promise<{ items: T[]; metadata: { resourceVersion: string; continue?: string } }> {
    return this.send("GET", withQuery(pathOf(resource, namespace), query), { signal });
  }

  async logs(pod: ObjectName, query: Query): Promise<string> {
    return text(await this.open("GET", withQuery(`${objectPath(pods, pod)}/log`, query), {}));
  }

  /** Whether the server answers, and reaches its store. */
  isReady(signal: AbortSignal): Promise<boolean> {
    return this.open("GET", "/readyz", { signal }).then(
      (response) => Boolean(response.resume()),
      () => false,
    );
  }

  /** The changes in all namespaces after that version, until the server or the signal ends it. */
  async *watch<T>(
    resource: Resource<T>,
    version: string,
    signal: AbortSignal,
  ): AsyncGenerator<WatchEvent<T>> {
    const input = await this.open("GET", `${pathOf(resource)}?watch=1&resourceVersion=${version}`, {
      signal,
    });
    // A reader that leaves early leaves nobody to hear of the connection's end.
    for await (const line of createInterface({ input }).on("error", () => {})) {
      const event = JSON.parse(line) as WatchEvent<T> | { type: "ERROR"; object: Status };
      if (event.type === "ERROR") throw ApiError.fromStatus(event.object);
      yield event;
    }
  }

  create<T extends KubeObject>(resource: Resource<T>, object: T): Promise<T> {
    return this.send("POST", `${pathOf(resource, object.metadata.namespace)}?fieldValidation=Strict`, {
      body: object,
    });
  }

  patch<T>(resource: Resource<T>, name: ObjectName, body: unknown, options: PatchOptions = {}): Promise<T> {
    const { type = "merge", subresource, manager = "kubedrill" } = options;
    const path = objectPath(resource, name) + (subresource ? `/${subresource}` : "");
    const query = `fieldValidation=Strict&fieldManager=${manager}${type === "apply" ? "&force=true" : ""}`;
    return this.send("PATCH", `${path}?${query}`, { body, contentType: PATCH_TYPES[type] });
  }

  async delete(resource: Resource<unknown>, name: ObjectName): Promise<void> {
    await this.send("DELETE", objectPath(resource, name));
  }

  async createSubresource(
    resource: Resource<unknown>,
    name: ObjectName,
    subresource: string,
    body: unknown,
  ): Promise<void> {
    await this.send("POST", `${objectPath(resource, name)}/${subresource}`, { body });
  }

  private async send<T>(method: string, path: string, call: Call = {}): Promise<T> {
    return (await json(await this.open(method, path, call))) as T;
  }

  private async open(
    method: string,
    path: string,
    { body, contentType, signal }: Call,
  ): Promise<IncomingMessage> {
    const headers = {
      authorization: `Bearer ${this.token}`,
      "content-type": contentType ?? "application/json",
      "user-agent": "kubedrill",
      [UNDELAYED_HEADER]: "true",
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const call = request(
        this.server + path,
        { method, headers, agent: this.agent, timeout: SILENCE_LIMIT_MS, signal },
        resolve,
      );
      call.on("timeout", () => call.destroy(new Error("it does not answer")));
      call.on("error", (error) => reject(new UserError(`cannot reach the API server: ${messageOf(error)}`)));
      call.end(JSON.stringify(body));
    });
    for (const warning of response.headersDistinct.warning ?? []) {
      this.onWarning(warning.replace(/^\d+ \S+ "(.*)"$/, "$1").replace(/\\(.)/g, "$1"));
    }
    if ((response.statusCode ?? 500) >= 400) throw ApiError.fromStatus((await json(response)) as Status);
    return response;
  }
}
