// The pull side of the OCI distribution specification, for one repository on one server.
import { closeSync, openSync, writeSync } from "node:fs";
import { UserError } from "#base/errors";
import type { Layer } from "#protocol/messages/real-images";
import type { Credential } from "../credentials.ts";
import { digestFrom, digestOf, MANIFEST_TYPES, MAX_DOCUMENT_BYTES, newDigester } from "../oci/documents.ts";
import { requireDigest, type ReadDocument } from "../oci/read-image.ts";
import { accessDenied, authorizationFor, parseChallenges } from "./authorization.ts";
import type { Endpoint } from "./endpoints.ts";
import {
  bodyOf,
  chunksOf,
  retrying,
  send,
  statusError,
  type Answer,
  type Request,
  type RetryDeps,
} from "./http.ts";

/** A registry answers 404 for a manifest whose type is not listed. */
const ACCEPT_MANIFESTS = { accept: [...MANIFEST_TYPES, "*/*"].join(", ") };

const statedDigestOf = ({ message }: Answer): string | undefined =>
  /^sha256:[0-9a-f]{64}$/.exec(String(message.headers["docker-content-digest"]))?.[0];

export class Repository {
  private authorization: string | undefined;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly path: string,
    /** Called only if the registry asks for credentials. */
    private readonly credential: () => Promise<Credential | undefined>,
    private readonly deps: RetryDeps,
  ) {}

  /** The digest that a tag stands for, if the registry says. Docker Hub does not count this as a pull. */
  currentDigest(tag: string): Promise<string | undefined> {
    return retrying(this.deps, async () => {
      const answer = await this.request(`manifests/${tag}`, { method: "HEAD", headers: ACCEPT_MANIFESTS });
      answer.message.destroy();
      return answer.status === 200 ? statedDigestOf(answer) : undefined;
    });
  }

  /** The index or manifest of a tag or a digest. It is verified against that digest, or else the stated one. */
  manifest(reference: string): Promise<Buffer> {
    return retrying(this.deps, async () => {
      const answer = await this.get(`manifests/${reference}`, ACCEPT_MANIFESTS);
      const bytes = await bodyOf(answer, MAX_DOCUMENT_BYTES);
      const expected = reference.includes(":") ? reference : statedDigestOf(answer);
      // The digest of a schema 1 manifest leaves out its signature. Such a manifest is refused as it is parsed.
      const isSigned =
        answer.message.headers["content-type"]?.includes("prettyjws") && expected !== reference;
      if (expected && !isSigned) requireDigest("the manifest", expected, digestOf(bytes));
      return bytes;
    });
  }

  readonly readDocument: ReadDocument = ({ digest, size }, kind) =>
    kind === "manifest"
      ? this.manifest(digest)
      : retrying(this.deps, async () => bodyOf(await this.get(`blobs/${digest}`), size));

  /** Downloads a layer to a new file and verifies it. A download that breaks goes on from where it was. */
  async download({ digest, size }: Layer, file: string, onBytes: (total: number) => void): Promise<void> {
    const fd = openSync(file, "wx", 0o600);
    let digester = newDigester();
    let received = 0;
    try {
      await retrying(this.deps, async () => {
        if (received === size) return;
        const answer = await this.get(`blobs/${digest}`, received > 0 ? { range: `bytes=${received}-` } : {});
        if (answer.status !== 206) [digester, received] = [newDigester(), 0];
        for await (const chunk of chunksOf(answer)) {
          if (received + chunk.length > size)
            throw new UserError(`layer ${digest} is larger than the ${size} bytes that the manifest gives`);
          for (let done = 0; done < chunk.length;)
            done += writeSync(fd, chunk, done, undefined, received + done);
          digester.update(chunk);
          received += chunk.length;
          onBytes(received);
        }
      });
    } finally {
      closeSync(fd);
    }
    requireDigest("a layer", digest, digestFrom(digester));
    if (received !== size)
      throw new UserError(`layer ${digest} has ${received} bytes, but should have ${size}`);
  }

  private async get(resource: string, headers?: Request["headers"]): Promise<Answer> {
    const answer = await this.request(resource, { headers });
    if (answer.status === 200 || answer.status === 206) return answer;
    const failure = await statusError(answer);
    const challenges = parseChallenges(answer.message.headers["www-authenticate"] ?? "");
    const refusal = answer.status === 401 && challenges.get("bearer")?.get("error");
    throw refusal ? accessDenied(`server message: ${refusal}: authorization failed`) : failure;
  }

  /** Sends a request, and again with new authorization if the registry asks for it, as when a token has expired. */
  private async request(resource: string, request: Request): Promise<Answer> {
    const { base, upstream } = this.endpoint;
    const url = new URL(`${base}/${this.path}/${resource}`);
    if (upstream) url.searchParams.set("ns", upstream);
    const answer = await send(url, { ...request, authorization: this.authorization });
    if (answer.status !== 401) return answer;
    answer.message.destroy();
    if (answer.url.origin === url.origin) {
      this.authorization = await authorizationFor(answer, this.path, await this.credential());
      return send(url, { ...request, authorization: this.authorization });
    }
    // A registry such as registry.k8s.io redirects to another, which gets none of the first one's credentials.
    return send(answer.url, {
      ...request,
      authorization: await authorizationFor(answer, this.path, undefined),
    });
  }
}
