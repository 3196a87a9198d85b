import { once } from "node:events";
import { Duplex } from "node:stream";
import { expect, test } from "vitest";
import { seededRandom } from "#base/random";
import { httpServer, reply } from "../shared/listen.ts";
import { HOPS_HEADER } from "./dependencies.ts";
import { formatReply, parseSimpleRequest } from "./simple-http.ts";

const parse = (text) => parseSimpleRequest(Buffer.from(text, "latin1"));
const withoutDate = (text) => text.replace(/\r\nDate: \w{3}, \d\d \w{3} \d{4} [\d:]{8} GMT/, "\r\nDate:");

/** Gives what `node:http` reads in these bytes, and what it writes for this reply. */
async function byNode(text, { status, body, type }) {
  const requests = [];
  const server = httpServer(({ url, headers }, response) => {
    requests.push({
      url,
      headers: { "user-agent": headers["user-agent"], [HOPS_HEADER]: headers[HOPS_HEADER] },
      wantsKeepAlive: response.shouldKeepAlive,
    });
    response.req.resume().on("end", () => reply(response, status, body, type));
  });
  const socket = new Duplex({
    read() {},
    writev: (parts) => socket.emit("written", Buffer.concat(parts.map(({ chunk }) => chunk)).toString()),
  });
  server.emit("connection", socket);
  socket.push(Buffer.from(text, "latin1"));
  const [written] = await once(socket, "written");
  socket.destroy();
  return { requests, written };
}

test.each([
  ["a probe", "Host: a\r\nUser-Agent: kube-probe/1.34\r\nAccept: */*\r\nConnection: close\r\n", false],
  ["load", "host: web\r\nuser-agent: kubedrill\r\nconnection: keep-alive\r\n", true],
  ["a request with no headers", "", true],
])("%s is simple", (_name, headers, wantsKeepAlive) => {
  expect(parse(`GET /a?b HTTP/1.1\r\n${headers}\r\n`)).toMatchObject({ url: "/a?b", wantsKeepAlive });
});

test("a request that is taken for simple is read and answered as node:http does it", async () => {
  const random = seededRandom(1);
  const oneOf = (...choices) => choices[random.below(choices.length)];
  const rarely = (usual, ...others) => (random.below(12) === 0 ? oneOf(...others) : usual);
  const noise = () =>
    String.fromCharCode(...Array.from({ length: random.below(4) }, () => random.below(140)));
  const header = () => {
    const [name, value] = oneOf(
      ["Host", "web"],
      ["User-Agent", oneOf("kube-probe/1.34", " curl ", "")],
      ["user-agent", "kubedrill"],
      ["x-user-agent", "user-agent: other"],
      [oneOf("Connection", "CONNECTION"), oneOf("close", "Keep-Alive", "close ", "upgrade", "a, close", "")],
      [HOPS_HEADER, oneOf("3", " 4", "x")],
      rarely(
        ["Accept", "*/*"],
        ["Content-Length", "2"],
        ["Transfer-Encoding", "chunked"],
        ["Expect", "100-continue"],
        ["Upgrade", "h2c"],
        ["Proxy-Connection", "close"],
        ["Cookie", "a".repeat(17_000)],
      ),
    );
    return `${name}${rarely(": ", ":", " : ", ":\t")}${value}${rarely("", noise())}${rarely("\r\n", "\n", "\r\n ")}`;
  };
  let simple = 0;
  for (let round = 0; round < 1500; round++) {
    const line = `${rarely("GET", "HEAD", "POST")} /${oneOf("", "ready", "a?b=c#d", noise())} HTTP/${rarely("1.1", "1.0")}`;
    const headers = Array.from({ length: random.below(5) }, header).join("");
    const text = `${line}\r\n${headers}${rarely("\r\n", "", "\r", "\r\nGET / HTTP/1.1\r\n\r\n")}`;
    const request = parse(text);
    if (!request) continue;
    simple++;
    const answer = { status: oneOf(200, 404, 503), body: "é\n", type: oneOf(undefined, "a/b; c=d") };
    const { requests, written } = await byNode(text, answer);
    expect(requests, text).toEqual([request]);
    expect(withoutDate(formatReply(answer, request.wantsKeepAlive))).toBe(withoutDate(written));
  }
  expect(simple).toBeGreaterThan(300);
  expect(simple).toBeLessThan(1200);
});
