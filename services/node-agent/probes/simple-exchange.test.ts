import { once } from "node:events";
import { createServer, connect } from "node:net";
import { afterAll, beforeAll, expect, test } from "vitest";
import { seededRandom } from "#base/random";
import { httpCallOf, httpGet } from "./http-get.ts";
import { bodyOfSimpleReply } from "./simple-exchange.ts";

let answer;
let received;
const server = createServer({ noDelay: true }, (socket) =>
  socket
    .on("error", () => {})
    .once("data", (chunk) => {
      received = chunk.toString("latin1");
      answer(socket);
    }),
);
beforeAll(() => once(server.listen(0, "127.0.0.1"), "listening"));
afterAll(() => void server.close());

async function dial() {
  const socket = connect(server.address().port, "127.0.0.1").on("error", () => {});
  await once(socket, "connect");
  return socket;
}

/** Gives what was sent and what came of it, the simple way and then by `node:http`. */
async function bothWays(action) {
  const call = httpCallOf(action, "10.244.1.2", 80, "kube-probe/1.34");
  // A list of one value makes the same request, but is not simple.
  const byNode = { ...call, headers: { ...call.headers, accept: [call.headers.accept] } };
  const results = [];
  for (const each of [call, byNode]) {
    const outcome = await httpGet(each, dial, new AbortController().signal).catch(({ message }) => message);
    results.push({ received, outcome });
  }
  return results;
}

test("a probe sends the same bytes, and reads the same in any reply, as node:http", async () => {
  const random = seededRandom(1);
  const oneOf = (...choices) => choices[random.below(choices.length)];
  const rarely = (usual, ...others) => (random.below(8) === 0 ? oneOf(...others) : usual);
  let simple = 0;
  for (let round = 0; round < 200; round++) {
    const body = oneOf("", "ok", "\xc3\xa9\r\n\r\n", "2\r\nok\r\n0\r\n\r\n");
    const length = `Content-Length: ${body.length}\r\n`;
    const reply = [
      rarely("", "HTTP/1.1 100 Continue\r\n\r\n", "SSH-2.0\r\n"),
      `HTTP/${rarely("1.1", "1.0", "1.7")} ${rarely("200 OK", "200 ", "200", "204 No", "302 Found", "503 No")}\r\n`,
      rarely("Connection: close\r\n", "connection: keep-alive\r\n", "A b: c\r\n", "A: \x01\r\n", "A: b\n"),
      rarely(
        length,
        "",
        length + length,
        "content-length: 1\r\n",
        "content-length: 99\r\n",
        "Content-Length: x\r\n",
      ),
      rarely("", "Transfer-Encoding: chunked\r\n", `Cookie: ${"a".repeat(17_000)}\r\n`),
      `\r\n${body}`,
    ].join("");
    const sent = Buffer.from(reply.slice(0, rarely(Infinity, 0, 5, 20)), "latin1");
    if (bodyOfSimpleReply(sent) !== undefined) simple++;
    answer = (socket) => socket.end(sent);
    const httpHeaders = rarely([], [{ name: "Host", value: "shop.test" }]);
    const [simply, byNode] = await bothWays({ path: oneOf("", "/a b?c=é", "ready"), httpHeaders });
    expect(simply, reply).toEqual(byNode);
  }
  expect(simple).toBeGreaterThan(60);
  expect(simple).toBeLessThan(160);
});

test("a reset is reported alike", async () => {
  answer = (socket) => socket.resetAndDestroy();
  const [simply, byNode] = await bothWays({});
  expect(simply).toEqual(byNode);
  expect(simply.outcome).toContain("read: connection reset by peer");
});
