import { KVService, WatchService } from "#proto/etcd";

const BYTE_FIELDS = new Set(["key", "rangeEnd", "value"]);

/** Lets a test write keys and values as strings. */
export function wire(message) {
  if (Array.isArray(message)) return message.map(wire);
  if (typeof message !== "object" || message instanceof Uint8Array) return message;
  return Object.fromEntries(
    Object.entries(message).map(([name, field]) => [
      name,
      BYTE_FIELDS.has(name) && typeof field === "string" ? Buffer.from(field, "latin1") : wire(field),
    ]),
  );
}

/** Strings for bytes, a header as just its `revision`, and nothing for a field that is zero or empty. */
export function plain(message) {
  if (message instanceof Uint8Array) return Buffer.from(message).toString("latin1");
  if (Array.isArray(message)) return message.map(plain);
  if (typeof message !== "object") return message;
  const { header, ...fields } = message;
  return Object.fromEntries(
    Object.entries({ revision: header?.revision, ...fields })
      .filter(([, field]) => field && field.length !== 0)
      .map(([name, field]) => [name, plain(field)]),
  );
}

export const under = (prefix) => ({ key: `${prefix}/`, rangeEnd: `${prefix}0` });

export function clientOf(rpc) {
  const call = (method) => async (request) => plain(await rpc.call(KVService[method], wire(request)));
  return {
    range: call("range"),
    deleteRange: call("deleteRange"),
    txn: call("txn"),
    compact: call("compact"),
    putRequest: call("put"),
    put: async (key, value) => (await call("put")({ key, value })).revision,
    watch: () => watchStream(rpc),
  };
}

function watchStream(rpc) {
  const stream = rpc.duplex(WatchService.watch);
  const responses = stream.responses[Symbol.asyncIterator]();
  const next = async () => plain((await responses.next()).value);
  const ask = (request) => {
    stream.send(wire(request));
    return next();
  };
  const events = async (count) => {
    const seen = [];
    while (seen.length < count) seen.push(...(await next()).events);
    return seen;
  };
  return { next, ask, events, create: (createRequest) => ask({ createRequest }), close: stream.cancel };
}
