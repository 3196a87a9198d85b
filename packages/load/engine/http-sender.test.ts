import { Duplex } from "node:stream";
import { expect, test } from "vitest";
import { FakeClock } from "#base/fake-clock";
import { HttpSender } from "./http-sender.ts";

/** Sends 40 requests in one turn, as after a stall, to a pod that answers at once or never. */
async function sendOverdue({ keepAlive, answers }) {
  const clock = new FakeClock();
  const counts = { connections: 0, received: 0, answered: 0 };
  const dial = (listener) => {
    counts.connections++;
    const socket = new Duplex({
      read() {},
      write(_request, _encoding, written) {
        counts.received++;
        if (answers) queueMicrotask(() => socket.emit("data", Buffer.from("HTTP/1.1 204 OK\r\n\r\n")));
        written();
      },
    });
    queueMicrotask(() => (listener.routed("a"), listener.connected()));
    return socket;
  };
  const requests = [{ method: "GET", path: "/", headers: {}, body: Buffer.alloc(0) }];
  const sender = new HttpSender(
    { dialer: { dial }, authority: "web", requests, timeoutMs: 5000, keepAlive },
    clock,
  );
  for (let sent = 0; sent < 40; sent++) sender.send(() => counts.answered++, 0);
  await clock.advance(1);
  return counts;
}

test.each([
  ["use the kept connections that replies free", true, true, { connections: 4, received: 40, answered: 40 }],
  [
    "are not held back by a pod that does not answer",
    true,
    false,
    { connections: 40, received: 40, answered: 0 },
  ],
  ["each get a connection without keep-alive", false, true, { connections: 40, received: 40, answered: 40 }],
])("overdue requests %s", async (_, keepAlive, answers, wanted) => {
  expect(await sendOverdue({ keepAlive, answers })).toEqual(wanted);
});
