import { Duplex } from "node:stream";
import { setImmediate as turn } from "node:timers/promises";
import { constants, deflateRawSync, deflateSync, inflateSync } from "node:zlib";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { streamPairer } from "../port-forward.ts";
import { DICTIONARY } from "./dictionary.ts";
import { dataFrame, finFrame, MAX_FRAME_BYTES, pingFrame, ProtocolError, readFrames } from "./frames.ts";
import { MAX_HEADER_BYTES } from "./headers.ts";
import { MAX_STREAMS, SpdySession } from "./session.ts";

const SEEDED = { seed: 31, numRuns: 100 };
const FLUSHED = { finishFlush: constants.Z_SYNC_FLUSH };

const word = (value) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
const control = (type, body) => Buffer.concat([word(0x8003_0000 + type), word(body.length), body]);
const opening = (stream, block) => control(1, Buffer.concat([word(stream), Buffer.alloc(6), block]));

/** Returns the frame that opens a client's nth stream. */
function open(n, headers = {}) {
  const texts = Object.entries(headers)
    .flat()
    .map((text) => Buffer.from(text));
  const plain = Buffer.concat([
    word(texts.length / 2),
    ...texts.flatMap((text) => [word(text.length), text]),
  ]);
  const block =
    n === 0 ? deflateSync(plain, { ...FLUSHED, dictionary: DICTIONARY }) : deflateRawSync(plain, FLUSHED);
  return opening(2 * n + 1, block);
}

function start(chunks, onStream = () => {}) {
  const sent = [];
  const left = [...chunks];
  const wire = new Duplex({
    read: () => wire.push(left.shift() ?? null),
    write: (data, _encoding, done) => done(void sent.push(data)),
  });
  const frames = async () => {
    const all = [];
    for await (const frame of readFrames(sent)) all.push(frame);
    return all;
  };
  return { wire, left, frames, done: new SpdySession(wire, onStream).run() };
}

function cut(bytes, size) {
  return Array.from({ length: Math.ceil(bytes.length / size) }, (_, i) =>
    bytes.subarray(i * size, (i + 1) * size),
  );
}

const onlyProtocolErrors = (error) => expect(error).toBeInstanceOf(ProtocolError);

test("the dictionary has the checksum by which clients name it", () => {
  expect(deflateSync("", { dictionary: DICTIONARY }).readUInt32BE(2)).toBe(0xe3c6a7c2);
});

test("headers and data arrive whole, however the bytes are cut up", async () => {
  const streams = fc.array(fc.tuple(fc.string(), fc.array(fc.uint8Array())), { minLength: 1, maxLength: 3 });
  const property = fc.asyncProperty(streams, fc.integer({ min: 3, max: 99 }), async (wanted, size) => {
    const bytes = wanted.flatMap(([port, parts], n) => [
      open(n, { Port: port }),
      ...parts.map((part) => dataFrame(2 * n + 1, Buffer.from(part))),
      finFrame(2 * n + 1),
    ]);
    const got = [];
    const { done } = start(
      cut(Buffer.concat([...bytes, open(wanted.length)]), size),
      (substream, headers) => {
        if (headers.size > 0)
          got.push(substream.input.toArray().then((parts) => [headers.get("port"), Buffer.concat(parts)]));
      },
    );
    await done;
    expect(await Promise.all(got)).toEqual(wanted.map(([port, parts]) => [port, Buffer.concat(parts)]));
  });
  await fc.assert(property, { ...SEEDED, numRuns: 30 });
});

test("a damaged conversation ends, at worst with a protocol error", async () => {
  const sound = Buffer.concat([
    open(0, { streamtype: "error", requestid: "0" }),
    open(1, { streamtype: "data", requestid: "0", port: "80" }),
    dataFrame(3, Buffer.from("hello")),
    pingFrame(1),
    control(3, Buffer.concat([word(1), word(5)])),
    finFrame(3),
  ]);
  const damage = fc.array(fc.tuple(fc.nat(sound.length - 1), fc.nat(255)), { minLength: 1, maxLength: 4 });
  const property = fc.asyncProperty(damage, async (changes) => {
    const bytes = Buffer.from(sound);
    for (const [at, value] of changes) bytes[at] = value;
    await start(
      [bytes],
      streamPairer(() => {}),
    ).done.catch(onlyProtocolErrors);
  });
  await fc.assert(property, SEEDED);
});

test("any run of frames ends, at worst with a protocol error, and leaves no stream open", async () => {
  const body = fc.uint8Array({ maxLength: 24 }).map((bytes) => Buffer.from(bytes));
  const frame = fc.oneof(
    fc.tuple(fc.nat(10), body).map(([type, bytes]) => control(type, bytes)),
    fc.tuple(fc.nat(5), body).map(([stream, bytes]) => dataFrame(stream, bytes)),
    fc.tuple(fc.nat(9), body).map(([stream, bytes]) => opening(stream, deflateRawSync(bytes))),
    fc.nat(5).map(finFrame),
    fc.nat(4).map((n) => open(n)),
    body.filter((bytes) => bytes.length > 0),
  );
  const property = fc.asyncProperty(fc.array(frame), async (frames) => {
    const substreams = [];
    await start([open(0), ...frames], (substream) => substreams.push(substream)).done.catch(
      onlyProtocolErrors,
    );
    expect(substreams.map(({ closed }) => closed.aborted)).toEqual([
      true,
      ...substreams.slice(1).map(() => true),
    ]);
  });
  await fc.assert(property, SEEDED);
});

test.each([
  ["a frame that is too long", Buffer.concat([word(1), word(MAX_FRAME_BYTES + 1)]), "a frame has over"],
  ["headers that inflate too far", open(0, { a: "a".repeat(MAX_HEADER_BYTES) }), "it has over"],
  ["a stream opened twice", Buffer.concat([open(0), open(1), open(1)]), "stream 3 is out of turn"],
])("refuses %s", async (_name, bytes, message) => {
  await expect(start([bytes]).done).rejects.toThrow(message);
});

test("replies to each stream up to the bound, and answers only a client's pings", async () => {
  const later = open(1).subarray(18);
  const more = Array.from({ length: MAX_STREAMS }, (_, n) => opening(2 * n + 3, later));
  const { done, frames } = start([Buffer.concat([pingFrame(2), pingFrame(7), open(0), ...more])]);
  await done;
  const sent = await frames();
  const blocks = sent.filter(({ type }) => type === "headers").map(({ block }) => block);
  expect(inflateSync(Buffer.concat(blocks), FLUSHED)).toEqual(Buffer.alloc(4 * MAX_STREAMS));
  expect(sent.filter(({ type }) => type === "ping" || type === "reset")).toEqual([
    { type: "ping", id: 7 },
    { type: "reset", stream: 2 * MAX_STREAMS + 1 },
  ]);
});

test("stops reading while a stream is full, and still ends when its connection does", async () => {
  const substreams = [];
  const data = dataFrame(1, Buffer.alloc(2 ** 16));
  const { wire, left, done } = start([open(0), ...Array(100).fill(data)], (substream) =>
    substreams.push(substream),
  );
  await vi.waitFor(() => expect(substreams[0].input.readableLength).toBe(2 ** 18), {
    interval: 1,
    timeout: 30_000,
  });
  await turn();
  expect(left.length).toBeGreaterThan(90);
  wire.destroy();
  await expect(done).rejects.toThrow("Premature close");
});
