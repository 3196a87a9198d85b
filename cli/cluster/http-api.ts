import { readFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import { json } from "node:stream/consumers";
import type { StateFolder } from "#cluster/state-folder";
import { messageOf, UserError } from "#kit/errors";
import { ApiError } from "#kube/api-error";
import type { ObjectName } from "#kube/meta";
import type { Resource } from "#kube/resources";
import type { KubeObject, Status } from "#kube/types";

const SILENCE_LIMIT_MS = 30_000;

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

/** The Kubernetes API of a running cluster, for commands that must work without kubectl. */
export class HttpApi {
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

  async list<T>(resource: Resource<T>, namespace?: string): Promise<T[]> {
    return (await this.send<{ items: T[] }>("GET", pathOf(resource, namespace))).items;
  }

  create<T extends KubeObject>(resource: Resource<T>, object: T): Promise<T> {
    return this.send("POST", `${pathOf(resource, object.metadata.namespace)}?fieldValidation=Strict`, object);
  }

  /** A merge patch. */
  patch<T>(resource: Resource<T>, name: ObjectName, patch: unknown): Promise<T> {
    return this.send("PATCH", objectPath(resource, name), patch);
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
    await this.send("POST", `${objectPath(resource, name)}/${subresource}`, body);
  }

  private async send<T>(method: string, path: string, body?: unknown): Promise<T> {
    const headers = {
      authorization: `Bearer ${this.token}`,
      "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
      "user-agent": "kubedrill",
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const call = request(
        this.server + path,
        { method, headers, agent: this.agent, timeout: SILENCE_LIMIT_MS },
        resolve,
      );
      call.on("timeout", () => call.destroy(new Error("it does not answer")));
      call.on("error", (error) => reject(new UserError(`cannot reach the API server: ${messageOf(error)}`)));
      call.end(JSON.stringify(body));
    });
    const answer = await json(response);
    if ((response.statusCode ?? 500) >= 400) throw ApiError.fromStatus(answer as Status);
    return answer as T;
  }
}
