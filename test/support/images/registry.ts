// The CNCF's own registry, on loopback and with TLS.
import { spawn } from "node:child_process";
import { randomUUID, sign, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { chmodSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { stringify } from "yaml";
import { makePki } from "#launcher/pki";
import { provideTool } from "#toolbox/provide";
import { suiteFolder, writeFiles } from "../folders.ts";
import { freeEndpoint } from "../servers.ts";
import { waitFor } from "../wait.ts";
import { addImage, type TestImage } from "./archives.ts";

export const REGISTRY_USER = { username: "tester", password: "letmein" };
/** The same, as `htpasswd -B` writes it. */
const HTPASSWD = "tester:$2y$04$z2Ym8dIF8dMwhOcWHyZdq.idodnxeNYTDC0yAELco2qkwTsl8O9pK\n";

/** Gives anyone a token to pull, as Docker Hub does for a public image. */
function tokenServer({ certificatePem, keyPem }) {
  const encoded = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
  const header = encoded({
    typ: "JWT",
    alg: "ES256",
    x5c: [new X509Certificate(certificatePem).raw.toString("base64")],
  });
  return createServer((request, response) => {
    const query = new URL(request.url, "http://tokens").searchParams;
    const now = Math.floor(Date.now() / 1000);
    const access = [{ type: "repository", name: query.get("scope").split(":")[1], actions: ["pull"] }];
    const claims = {
      iss: "tests",
      sub: "",
      aud: query.get("service"),
      jti: randomUUID(),
      iat: now,
      nbf: now - 60,
      exp: now + 300,
      access,
    };
    const signed = `${header}.${encoded(claims)}`;
    const signature = sign("sha256", Buffer.from(signed), { key: keyPem, dsaEncoding: "ieee-p1363" });
    response.end(JSON.stringify({ token: `${signed}.${signature.toString("base64url")}` }));
  });
}

/**
 * Starts a registry for the tests of a file. `auth` is "password" for REGISTRY_USER, or "token". Its `host` is set once
 * it runs, and `env` makes kubedrill trust it.
 */
export function useRegistry(auth: "password" | "token") {
  const folder = suiteFolder();
  const file = (name) => join(folder, name);
  const stops = [];
  const registry = {
    host: "",
    env: { NODE_EXTRA_CA_CERTS: file("ca.pem") },
    /** Writes an image into the registry's storage, under its path and tag, and gives its digest. */
    push(image: TestImage) {
      const [, path, tag] = /^(.*):([^:]+)$/.exec(image.name);
      const blobs = new Map();
      const { digest } = addImage(blobs, image);
      const files = { [`repositories/${path}/_manifests/tags/${tag}/current/link`]: digest };
      for (const [each, bytes] of blobs) {
        const hex = each.slice("sha256:".length);
        files[`blobs/sha256/${hex.slice(0, 2)}/${hex}/data`] = bytes;
        files[
          `repositories/${path}/${each === digest ? "_manifests/revisions" : "_layers"}/sha256/${hex}/link`
        ] = each;
      }
      writeFiles(file("storage/docker/registry/v2"), files);
      return digest;
    },
  };

  beforeAll(async () => {
    const { caCertificatePem, serving } = makePki();
    const { host, port } = await freeEndpoint();
    const tokens = tokenServer(serving).listen(0, host);
    stops.push(() => tokens.close());
    await once(tokens, "listening");
    const ways = {
      password: { htpasswd: { realm: "tests", path: file("htpasswd") } },
      token: {
        token: {
          realm: `http://${host}:${tokens.address().port}/token`,
          service: "registry",
          issuer: "tests",
          rootcertbundle: file("ca.pem"),
        },
      },
    };
    const config = {
      version: 0.1,
      storage: { filesystem: { rootdirectory: file("storage") } },
      http: { addr: `${host}:${port}`, tls: { certificate: file("tls.pem"), key: file("tls.key") } },
      auth: ways[auth],
    };
    writeFiles(folder, {
      "config.yaml": stringify(config),
      "ca.pem": caCertificatePem,
      "tls.pem": serving.certificatePem,
      "tls.key": serving.keyPem,
      htpasswd: HTPASSWD,
    });
    // An unprivileged user reads the authority's certificate.
    chmodSync(folder, 0o755);
    const server = spawn(await provideTool("docker-registry"), ["serve", file("config.yaml")], {
      stdio: "ignore",
    });
    stops.push(() => server.kill("SIGKILL"));
    await waitFor("the registry", async () => {
      const socket = connect(port, host);
      await once(socket, "connect");
      return socket.destroy();
    });
    registry.host = `${host}:${port}`;
  });
  afterAll(() => stops.forEach((stop) => stop()));
  return registry;
}
