import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { grpcTransport } from "#transport/grpc-transport";
import { RpcCode } from "#transport/rpc";
import { service } from "#transport/rpc-contract.fixtures";
import { SocketEndpoints } from "./socket-endpoints.ts";

const rpc = grpcTransport(testDeps().log);

function endpointsIn(name) {
  const home = mkdtempSync("/tmp/sockets-");
  const folder = join(home, name, "sockets");
  mkdirSync(dirname(folder));
  const endpoints = new SocketEndpoints(folder);
  onTestFinished(() => {
    endpoints.close();
    rmSync(home, { recursive: true });
  });
  return { folder, endpoints };
}

async function ask(endpoint) {
  const client = rpc.connect(endpoint);
  return client.call(service.unary, "ping").finally(() => client.close());
}

test.each([
  ["a short path", "a b#%?é"],
  ["a path too long for a socket", "x".repeat(200)],
])("a server under %s answers only its own token, from a private folder", async (_name, name) => {
  const { folder, endpoints } = endpointsIn(name);
  const [endpoint, other] = [endpoints.allocate(), endpoints.allocate()];
  // A server that was killed leaves a file of this name.
  writeFileSync(endpoint.path, "");
  const server = rpc.serve(endpoint).add({ unary: service.unary }, { unary: () => "pong" });
  await server.listen();
  onTestFinished(() => server.close());

  expect(await ask(endpoint)).toBe("pong");
  await expect(ask({ ...endpoint, token: other.token })).rejects.toMatchObject({
    code: RpcCode.UNAUTHENTICATED,
  });
  expect(statSync(folder).mode & 0o777).toBe(0o700);
  expect(readdirSync(folder)).toHaveLength(1);
  endpoints.release(endpoint);
  expect(readdirSync(folder)).toEqual([]);
});

test("closing removes the link that a long path needed", () => {
  const { endpoints } = endpointsIn("x".repeat(200));
  const linkFolder = dirname(dirname(endpoints.allocate().path));
  expect(existsSync(linkFolder)).toBe(true);
  endpoints.close();
  expect(existsSync(linkFolder)).toBe(false);
});

test("a new link replaces those that killed supervisors left, and no running cluster's", () => {
  const [restarted, erased, running] = [1, 2, 3].map(() => endpointsIn("x".repeat(200)));
  const linkFolders = [restarted, erased, running].map(({ endpoints }) =>
    dirname(dirname(endpoints.allocate().path)),
  );
  rmSync(erased.folder, { recursive: true });

  const successor = new SocketEndpoints(restarted.folder);
  onTestFinished(() => successor.close());
  successor.allocate();
  expect(linkFolders.map((linkFolder) => existsSync(linkFolder))).toEqual([false, false, true]);
});
