import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { connect } from "node:net";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { download } from "./download.ts";

beforeEach(() => {
  for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) vi.stubEnv(name, undefined);
});
afterEach(() => vi.unstubAllEnvs());

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `127.0.0.1:${server.address().port}`;
}

/** `/to/URL` redirects, and `/loop` does so for ever. */
function answer({ url }, response) {
  const location = url === "/loop" ? url : /^\/to\/(.*)/.exec(url)?.[1];
  if (location) response.writeHead(302, { location }).end();
  else response.writeHead(url === "/file" ? 200 : 404).end("content");
}

/** Starts a proxy that opens tunnels only to loopback, and only for user `me` with password `p@ss`. */
async function startProxy() {
  const tunnels = [];
  const server = createServer().on("connect", ({ url, headers }, client) => {
    client.on("error", () => {});
    if (headers["proxy-authorization"] !== `Basic ${btoa("me:p@ss")}`)
      return client.end("HTTP/1.1 407 Proxy Authentication Required\r\n\r\n");
    tunnels.push(url);
    const target = connect(Number(url.split(":")[1]), "127.0.0.1").on("error", () => client.destroy());
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    client.pipe(target).pipe(client);
  });
  return { host: await listen(server), tunnels };
}

test("goes through the proxy, but not to a host in NO_PROXY that a redirect names", async () => {
  const [far, near, proxy] = [
    await listen(createServer(answer)),
    await listen(createServer(answer)),
    await startProxy(),
  ];
  vi.stubEnv("HTTP_PROXY", `http://me:p%40ss@${proxy.host}`);
  vi.stubEnv("NO_PROXY", `example.com,${near}`);
  expect(String(await download(`http://${far}/to/http://${near}/file`))).toBe("content");
  expect(proxy.tunnels).toEqual([far]);
});

test.each(["http://", ""])(
  "HTTPS goes through a HTTPS_PROXY that begins with %j, and a failure of TLS is named",
  async (scheme) => {
    // With no certificate, it refuses every handshake.
    const [server, proxy] = [await listen(createSecureServer(answer)), await startProxy()];
    vi.stubEnv("HTTPS_PROXY", `${scheme}me:p%40ss@${proxy.host}`);
    await expect(download(`https://${server}/file`)).rejects.toThrow(
      /through the proxy 127\.0\.0\.1:\d+: .*handshake/s,
    );
    expect(proxy.tunnels).toEqual([server]);
  },
);

test("a failure names its cause and the proxy, and never the proxy's password", async () => {
  const [server, proxy] = [await listen(createServer(answer)), await startProxy()];
  const failure = (url) => download(url).catch(({ message }) => message);
  expect(await failure(`http://${server}/absent`)).toMatch(/absent: the answer was 404 Not Found$/);
  expect(await failure(`http://${server}/loop`)).toMatch(/redirects more than 10 times/);

  const closed = createServer();
  const nobody = await listen(closed);
  await once(closed.close(), "close");
  for (const [value, cause] of [
    [`http://me:wrong@${proxy.host}`, `through the proxy ${proxy.host}: the answer was 407`],
    [`http://me:wrong@${nobody}`, `through the proxy ${nobody}: connect ECONNREFUSED`],
    [`socks5://me:wrong@${nobody}`, "set HTTPS_PROXY to an HTTP proxy"],
    ["http://me:wrong@[", "is not a URL"],
  ]) {
    vi.stubEnv("HTTPS_PROXY", value);
    const message = await failure(`https://${server}/file`);
    expect(message).toContain(cause);
    expect(message).not.toContain("wrong");
  }
});
