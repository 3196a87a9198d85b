import { PassThrough } from "node:stream";
import { expect, test, vi } from "vitest";
import { outcomeOf } from "#base/deps.fixtures";
import { FakeClock } from "#base/fake-clock";
import { ApiStream } from "./api-stream.ts";

function streamOnFakeCalls() {
  const clock = new FakeClock();
  const calls = [];
  const duplex = () => {
    const call = { batches: [], responses: new PassThrough({ objectMode: true }), cancel: vi.fn() };
    call.send = (batch) => call.batches.push(batch);
    call.answer = (...names) => {
      const requests = call.batches.flatMap((batch) => batch.requests);
      call.responses.write({
        replies: names.map((name) => requests.find((request) => request.name === name)),
      });
    };
    calls.push(call);
    return call;
  };
  const rpc = { duplex, reconnect: vi.fn() };
  const stream = new ApiStream(rpc, "kubelet", clock);
  return { clock, calls, rpc, stream, send: (name) => outcomeOf(stream.send({ name })) };
}

test("batches one turn's requests, 256 to a message, and matches replies in any order", async () => {
  const { clock, calls, send } = streamOnFakeCalls();
  const sent = Array.from({ length: 300 }, (_, i) => send(`pod-${i}`));
  await clock.advance(0);
  expect(calls[0].batches.map(({ manager, requests }) => `${manager} ${requests.length}`)).toEqual([
    "kubelet 256",
    "kubelet 44",
  ]);
  calls[0].answer("pod-299", "pod-0");
  await clock.advance(0);
  expect([0, 1, 299].map((i) => sent[i].value?.name)).toEqual(["pod-0", undefined, "pod-299"]);
});

test.each([
  ["ends", (responses) => responses.end(), "it closed the connection"],
  ["breaks", (responses) => responses.destroy(new Error("reset")), "reset"],
])("when the call %s, open requests fail with 503 and none is sent again", async (_name, end, reason) => {
  const { clock, calls, send } = streamOnFakeCalls();
  const lost = send("lost");
  await clock.advance(0);
  end(calls[0].responses);
  await clock.advance(0);
  expect(lost.error).toMatchObject({ code: 503, message: `cannot reach the API server: ${reason}` });
  send("next");
  await clock.advance(0);
  expect(calls[1].batches).toMatchObject([{ requests: [{ name: "next" }] }]);
});

test("8 s with no reply, however much is sent, drops the call; its late end harms no successor", async () => {
  const { clock, calls, rpc, send } = streamOnFakeCalls();
  const first = send("first");
  await clock.advance(7000);
  const second = send("second");
  await clock.advance(999);
  expect(first.state).toBe("pending");
  await clock.advance(1);
  expect([first.error.code, second.error.code]).toEqual([503, 503]);
  expect(calls[0].cancel).toHaveBeenCalled();
  expect(rpc.reconnect).toHaveBeenCalledOnce();

  const third = send("third");
  await clock.advance(0);
  calls[0].answer("first");
  calls[0].responses.end();
  await clock.advance(0);
  expect(third.state).toBe("pending");
});

test("a slow server that still answers, and an idle call, are left alone", async () => {
  const { clock, calls, rpc, send } = streamOnFakeCalls();
  const sent = ["a", "b"].map(send);
  for (const name of ["a", "b"]) await clock.advance(7000).then(() => calls[0].answer(name));
  await clock.advance(60_000);
  expect(sent.map(({ state }) => state)).toEqual(["resolved", "resolved"]);
  expect(rpc.reconnect).not.toHaveBeenCalled();
});

test("refuses a request beyond 20,000 open ones", async () => {
  const { clock, send } = streamOnFakeCalls();
  const sent = Array.from({ length: 20_001 }, () => send("pod"));
  await clock.advance(0);
  expect([sent.at(-2).state, sent.at(-1).error.code]).toEqual(["pending", 429]);
});

test("large requests go in messages of at most 4 MiB", async () => {
  const { clock, calls, stream } = streamOnFakeCalls();
  for (let n = 0; n < 5; n++) void stream.send({ body: Buffer.alloc(1.5 * 2 ** 20) });
  await clock.advance(0);
  expect(calls[0].batches.map(({ requests }) => requests.length)).toEqual([2, 2, 1]);
});

test("a list settles with the items of all its replies", async () => {
  const { clock, calls, send } = streamOnFakeCalls();
  const list = send("list");
  await clock.advance(0);
  for (const items of [["a", "b"], ["c"]])
    calls[0].responses.write({ replies: [{ id: 1, items, more: true }] });
  await clock.advance(0);
  expect(list.state).toBe("pending");
  calls[0].responses.write({ replies: [{ id: 1, items: ["d"] }] });
  await clock.advance(0);
  expect(list.value.items).toEqual(["a", "b", "c", "d"]);
});
