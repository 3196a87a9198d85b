import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { testFolder, writeFiles } from "../../../test/support/folders.ts";
import { addBlob, HOST_ARCHITECTURE, jsonBytes, OCI_TYPE } from "../../../test/support/images/archives.ts";
import { mockRegistry, serveInTest } from "../../../test/support/images/mock-registry.ts";
import { zstdOf } from "../../../test/support/images/tar.ts";
import { parseImageName } from "../image-name.ts";
import { findStoredImage } from "../stored-image.ts";
import { pull } from "./pull.ts";
import { ImageNotFoundError } from "./run-worker.ts";
import { taskContext, versionedImage } from "./worker.fixtures.ts";

const WEB = versionedImage("web");
const PLAIN = { suffix: "", compress: (tar) => tar };
const basic = (text) => `Basic ${Buffer.from(text).toString("base64")}`;
const isBlob = ({ url }) => url.pathname.includes("/blobs/");

let context;
beforeEach(() => {
  context = taskContext();
  vi.stubEnv("DOCKER_CONFIG", testFolder());
});
afterEach(() => vi.unstubAllEnvs());

const pullName = (name, more = {}) => pull({ type: "pull", name, ...more }, context);
const pullWeb = ({ host }, more) => pullName(`${host}/shop/web:1`, more);
const versionOf = (image) => readFileSync(context.pathIn(image, "version"), "utf8");

async function registryWithWeb(intercept, compression) {
  const registry = await mockRegistry(intercept);
  return { ...registry, manifest: registry.push("1", WEB, compression) };
}

function logIn(config, helpers = {}) {
  const folder = writeFiles(process.env.DOCKER_CONFIG, { "config.json": JSON.stringify(config) });
  writeFiles(folder, helpers, { mode: 0o755 });
  vi.stubEnv("PATH", `${folder}:${process.env.PATH}`);
}

describe("what a name stands for", () => {
  test("a tag is fetched again only when its digest has changed, and shared layers never", async () => {
    const registry = await registryWithWeb();
    const image = await pullWeb(registry);
    expect([versionOf(image), image.digest]).toEqual(["1", registry.manifest.digest]);

    registry.requests.length = 0;
    await pullWeb(registry);
    expect(registry.requests.map(({ method }) => method)).toEqual(["HEAD"]);

    registry.push("1", versionedImage("web", "2"));
    expect(versionOf(await pullWeb(registry))).toBe("2");
    expect(registry.requests.filter(({ url }) => url.href.includes(image.layers[0].digest))).toEqual([]);
  });

  test("an index gives this machine's platform, and the image is then found by either digest", async () => {
    const registry = await mockRegistry();
    const entry = (version, platform) => {
      const { mediaType, digest, size } = registry.push("-", versionedImage("web", version));
      return { mediaType, digest, size, platform };
    };
    const manifests = [
      entry("attestation", { os: "unknown", architecture: "unknown" }),
      entry("windows", { os: "windows", architecture: HOST_ARCHITECTURE }),
      entry("newer CPU", { os: "linux", architecture: HOST_ARCHITECTURE, variant: "v9" }),
      entry("ours", { os: "linux", architecture: HOST_ARCHITECTURE }),
    ];
    const pushIndex = (entries) => {
      const { digest } = addBlob(
        registry.blobs,
        `${OCI_TYPE}.index.v1+json`,
        jsonBytes({ manifests: entries }),
      );
      registry.tags.set("1", digest);
      return digest;
    };
    const digest = pushIndex(manifests);
    expect(versionOf(await pullWeb(registry))).toBe("ours");
    for (const each of [digest, manifests[3].digest])
      expect(
        findStoredImage(context.store, parseImageName(`${registry.host}/shop/web:9@${each}`))?.digest,
      ).toBe(digest);
    expect(registry.requests[0].headers.accept).toMatch(/oci.image.index.*manifest.list.v2/);

    pushIndex(manifests.slice(0, 2));
    await expect(pullWeb(registry)).rejects.toThrow(`the image is for windows/${HOST_ARCHITECTURE}`);
  });

  test("an image that was pulled by its digest stays when its tag moves", async () => {
    const registry = await registryWithWeb();
    const pinned = `${registry.host}/shop/web@${(await pullWeb(registry)).digest}`;
    await pullName(pinned);
    registry.push("1", versionedImage("web", "2"));
    await pullWeb(registry);
    context.store.release();
    context.store.collectGarbage();
    expect(versionOf(findStoredImage(context.store, parseImageName(pinned)))).toBe("1");
  });

  test("layers may be zstd", async () => {
    expect(
      versionOf(await pullWeb(await registryWithWeb(undefined, { suffix: "+zstd", compress: zstdOf }))),
    ).toBe("1");
  });

  test("a missing tag is told apart from other failures", async () => {
    await expect(pullWeb(await mockRegistry())).rejects.toThrow(ImageNotFoundError);
  });

  test.each([
    [{ schemaVersion: 1, fsLayers: [] }, "schema 1"],
    [
      {
        config: {
          mediaType: "application/vnd.cncf.helm.config.v1+json",
          digest: `sha256:${"0".repeat(64)}`,
          size: 1,
        },
      },
      "not an image",
    ],
    ["<html>", "the manifest is not valid"],
  ])("%j is no image", async (document, message) => {
    const registry = await mockRegistry();
    registry.tags.set("1", addBlob(registry.blobs, "", jsonBytes(document)).digest);
    await expect(pullWeb(registry)).rejects.toThrow(message);
  });
});

describe("digests", () => {
  test.each([
    ["manifest", ({ digest }) => digest, "the manifest has the digest"],
    ["configuration", ({ config }) => config.digest, "the configuration has the digest"],
    ["layer", ({ layers }) => layers[1].digest, "a layer has the digest"],
  ])("a changed %s is refused, and leaves no image", async (_, digestIn, message) => {
    const registry = await registryWithWeb();
    registry.blobs.get(digestIn(registry.manifest))[20] ^= 1;
    await expect(pullWeb(registry)).rejects.toThrow(message);
    expect(context.store.list()).toEqual([]);
  });

  test("a pull by digest does not believe the registry's own header", async () => {
    const registry = await registryWithWeb();
    const wanted = `sha256:${"0".repeat(64)}`;
    registry.tags.set(wanted, registry.manifest.digest);
    await expect(pullName(`${registry.host}/shop/web@${wanted}`)).rejects.toThrow(
      `but should have ${wanted}`,
    );
  });

  test("a layer that is larger than stated is cut off", async () => {
    const registry = await registryWithWeb();
    registry.blobs.set(registry.manifest.layers[0].digest, Buffer.alloc(2 ** 20));
    await expect(pullWeb(registry)).rejects.toThrow("is larger than");
  });
});

describe("failures that pass", () => {
  test.each([
    [429, { "retry-after": "7" }, [7, 7]],
    [429, {}, [1, 2]],
    [503, { "retry-after": "Thu, 01 Jan 1998 00:00:00 GMT" }, [0, 0]],
  ])("%d with %j is tried again after %j seconds", async (status, headers, waits) => {
    let left = 2;
    const registry = await registryWithWeb(
      (_, response) => left-- > 0 && response.writeHead(status, headers).end(),
    );
    await pullWeb(registry);
    expect(context.waits).toEqual(waits);
  });

  test.each([
    [{}, [1, 2, 4, 8]],
    [{ "retry-after": "21600" }, []],
  ])("a limit that stays, with %j, is reported in the registry's words", async (headers, waits) => {
    const body = jsonBytes({
      errors: [{ code: "TOOMANYREQUESTS", message: "You have reached your pull rate limit." }],
    });
    const registry = await registryWithWeb((_, response) => response.writeHead(429, headers).end(body));
    await expect(pullWeb(registry)).rejects.toThrow(
      "429 Too Many Requests - Server message: You have reached",
    );
    expect(context.waits).toEqual(waits);
  });

  test.each([true, false])("a broken download goes on, where ranges are served: %s", async (servesRanges) => {
    let isBroken = false;
    const registry = await registryWithWeb((request, response) => {
      const { digest, size } = registry.manifest.layers[0];
      if (!request.url.href.includes(digest)) return false;
      if (isBroken) return !servesRanges && response.end(registry.blobs.get(digest));
      isBroken = true;
      response.writeHead(200, { "content-length": size }).write(registry.blobs.get(digest).subarray(0, 1000));
      return response.socket.end();
    }, PLAIN);
    expect(versionOf(await pullWeb(registry))).toBe("1");
    expect(registry.requests.flatMap(({ headers }) => headers.range ?? [])).toEqual(["bytes=1000-"]);
  });
});

describe("authorization", () => {
  /** As Docker Hub and GHCR do: a token from another server, which may be anonymous. A token is good for three requests. */
  async function withTokens(accepts, field = "token") {
    let [issued, uses] = [0, 0];
    const tokens = await serveInTest((request, response) => {
      if (!accepts(request))
        return response.writeHead(401).end('{"details":"incorrect username or password"}');
      uses = 0;
      return response.end(JSON.stringify({ [field]: `t${++issued}` }));
    });
    const challenge = `Bearer realm="${tokens.origin}/token",service="hub",scope="repository:shop/web:pull,push"`;
    const registry = await registryWithWeb(
      ({ headers }, response) =>
        (headers.authorization !== `Bearer t${issued}` || ++uses > 3) &&
        response.writeHead(401, { "www-authenticate": challenge }).end(),
    );
    return { ...registry, tokens };
  }

  /** As ECR does: a password, and blobs by a redirect to storage that refuses one. */
  async function withPassword(text) {
    const storage = await serveInTest((request, response) =>
      request.headers.authorization ? response.writeHead(400).end() : registry.serve(request, response),
    );
    const registry = await registryWithWeb((request, response) => {
      if (request.headers.authorization !== basic(text))
        return response
          .writeHead(401, { "www-authenticate": 'Basic realm="https://ecr/",service="ecr"' })
          .end();
      const location = `${storage.origin}${request.url.pathname}?signature=s`;
      return isBlob(request) && response.writeHead(307, { location }).end();
    });
    return { ...registry, storage };
  }

  test("an anonymous token is fetched, and again when it expires", async () => {
    const registry = await withTokens(({ headers }) => !headers.authorization);
    await pullWeb(registry);
    const queries = registry.tokens.requests.map(({ url }) => Object.fromEntries(url.searchParams));
    expect(queries).toEqual(Array(2).fill({ service: "hub", scope: "repository:shop/web:pull,push" }));
  });

  test("a password of `docker login` is exchanged for a token", async () => {
    const registry = await withTokens(({ headers }) => headers.authorization === basic("me:p:w"));
    await expect(pullWeb(registry)).rejects.toThrow(
      /failed to fetch anonymous token: .* 401 .* incorrect username/,
    );
    logIn({
      auths: { [`https://${registry.host}/v1/`]: { auth: Buffer.from("me:p:w").toString("base64") } },
    });
    expect(versionOf(await pullWeb(registry))).toBe("1");
  });

  test("an identity token is posted, as Azure's registry wants", async () => {
    const isGrant = ({ method, body }) =>
      method === "POST" && body.includes("grant_type=refresh_token&refresh_token=r");
    const registry = await withTokens(isGrant, "access_token");
    logIn({ auths: { [registry.host]: { identitytoken: "r" } } });
    expect(versionOf(await pullWeb(registry))).toBe("1");
  });

  test("a registry's own helper wins over the store, and its password does not follow a redirect", async () => {
    const registry = await withPassword("AWS:secret");
    await expect(pullWeb(registry)).rejects.toThrow("authorization failed: no basic auth credentials");
    const helper = `#!/bin/sh\n[ "$1 $(cat)" = "get ${registry.host}" ] && echo '{"Username":"AWS","Secret":"secret"}'`;
    logIn(
      { credsStore: "absent", credHelpers: { [registry.host]: "ecr" } },
      { "docker-credential-ecr": helper },
    );
    expect(versionOf(await pullWeb(registry))).toBe("1");
    expect(registry.storage.requests).toHaveLength(3);
  });

  test.each([
    ["knows nothing", "#!/bin/sh\necho credentials not found in native keychain; exit 1", []],
    ["is not installed", undefined, [expect.stringContaining("docker-credential-desktop is not installed")]],
  ])("a helper that %s does not stop a public pull", async (_, script, remarks) => {
    const registry = await withTokens(() => true);
    logIn({ credsStore: "desktop" }, script ? { "docker-credential-desktop": script } : {});
    await pullWeb(registry);
    expect(context.remarks.filter((text) => text.includes("credential"))).toEqual(remarks);
  });

  test("a pod's passwords are tried in order, and no error quotes one", async () => {
    const registry = await withPassword("me:right");
    const [wrong, right] = ["wrong", "right"].map((password) => ({ username: "me", password }));
    const { message } = await pullWeb(registry, { passwords: [wrong] }).catch((error) => error);
    expect(message).toMatch(
      /^failed to pull and unpack image ".*": failed to resolve reference .* 401 Unauthorized$/,
    );
    expect(versionOf(await pullWeb(registry, { passwords: [wrong, right] }))).toBe("1");
  });

  test("a server that a registry redirects to gets its own token, and none of the user's credentials", async () => {
    const backend = await withTokens(({ headers }) => !headers.authorization);
    const front = await serveInTest(({ url }, response) =>
      response.writeHead(307, { location: backend.origin + url.pathname }).end(),
    );
    logIn({ auths: { [front.host]: { username: "me", password: "p" } } });
    // Its tokens replace each other, so it can serve only one download at a time.
    backend.push("1", { ...WEB, layers: WEB.layers.slice(1) });
    expect(versionOf(await pullWeb(front))).toBe("1");
  });
});

describe("the way to a registry", () => {
  test("mirrors are asked in order, and the image keeps its own name", async () => {
    const [empty, full] = [await mockRegistry(), await registryWithWeb()];
    const mirrors = { "registry.test": [empty.origin, `${full.origin}/v2/cache`] };
    const image = await pullName("registry.test/shop/web:1", { mirrors });
    expect(image.name).toBe("registry.test/shop/web:1");
    const firstOf = ({ requests: [{ url }] }) => url.pathname + url.search;
    expect([empty, full].map(firstOf)).toEqual([
      "/v2/shop/web/manifests/1?ns=registry.test",
      "/v2/cache/shop/web/manifests/1?ns=registry.test",
    ]);
  });

  test("the user's proxy is used, except for this machine", async () => {
    const [registry, proxy, tunnels] = [await registryWithWeb(), await serveInTest(() => {}), new Set()];
    proxy.server.on("connect", async ({ url }, socket) => {
      tunnels.add(url);
      const target = connect(registry.server.address().port, "127.0.0.1");
      await once(target, "connect");
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      for (const each of [socket, target]) each.on("error", () => {});
      socket.pipe(target).pipe(socket);
    });
    for (const name of ["http_proxy", "https_proxy", "npm_config_http_proxy", "npm_config_proxy"])
      vi.stubEnv(name, proxy.origin);
    for (const name of ["no_proxy", "NO_PROXY", "npm_config_no_proxy"]) vi.stubEnv(name, "");
    await pullWeb(registry);
    expect([...tunnels]).toEqual([]);
    await pullName("registry.test/shop/web:1", { mirrors: { "*": ["http://mirror.test"] } });
    expect([...tunnels]).toEqual(["mirror.test:80"]);
  });
});
