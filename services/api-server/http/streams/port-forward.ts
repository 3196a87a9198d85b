// `pods/portforward`.
import { aborted, onAbort } from "#base/abort";
import { messageOf } from "#base/errors";
import { ApiError } from "#kube/api-error";
import type { Pod } from "#kube/types";
import { asBuffer } from "#transport/rpc";
import type { Core } from "../../core/core.ts";
import type { Target } from "../../core/request.ts";
import { badRequest } from "../../errors/api-errors.ts";
import type { Exchange } from "../http-call.ts";
import type { HttpContext } from "../http-deps.ts";
import { NodeLine, sendInput } from "./kubelet-connection.ts";
import type { Headers } from "./spdy/headers.ts";
import type { Lane } from "./substream.ts";
import { agree, openChannels, openSpdy } from "./upgrade.ts";

const PROTOCOLS = {
  webSocket: ["SPDY/3.1+portforward.k8s.io", "v4.channel.k8s.io"],
  spdy: "portforward.k8s.io",
};
/** Each takes two of a WebSocket's channels. */
const MAX_PORTS = 127;

/** One TCP connection. */
interface Pair {
  readonly port: string;
  readonly data: Lane;
  readonly error: Lane;
}

export function portNumber(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) >= 1 && Number(text) <= 65_535) return Number(text);
  throw badRequest(`a port must be a number from 1 to 65535, not ${JSON.stringify(text)}`);
}

async function forward(line: NodeLine, { metadata }: Pod, { port, data, error }: Pair): Promise<void> {
  try {
    const stream = await line.open({ dial: { port: portNumber(port) } }, data.closed);
    void stream.write({}).then(() => sendInput(data.input, stream));
    for await (const output of stream.outputs) await data.write(asBuffer(output.data));
  } catch (failure) {
    const message = `error forwarding port ${port} to pod ${metadata.name}, uid ${metadata.uid}: ${messageOf(failure)}`;
    // kubectl ends every connection when it hears of an error, so it is not told of a mere reset.
    const wasReset = failure instanceof ApiError && failure.reason === "BadGateway";
    if (!data.closed.aborted && !wasReset) await error.write(Buffer.from(message));
  } finally {
    data.close();
    error.close();
  }
}

/** A client opens two streams for each connection, with one `requestid`. */
export function pairing(onPair: (pair: Pair) => void): (lane: Lane, headers: Headers) => void {
  const singles = new Map<string, { readonly lane: Lane; readonly type: string }>();
  return (lane, headers) => {
    const [id, type] = [headers.get("requestid"), headers.get("streamtype")];
    if (id === undefined || (type !== "data" && type !== "error")) return lane.close();
    const other = singles.get(id);
    if (other?.type === type) return lane.close();
    if (!other) {
      singles.set(id, { lane, type });
      onAbort(lane.closed, () => singles.get(id)?.lane === lane && singles.delete(id));
      return;
    }
    singles.delete(id);
    const [data, error] = type === "data" ? [lane, other.lane] : [other.lane, lane];
    onPair({ port: headers.get("port") ?? "", data, error });
  };
}

function portsAskedFor({ query }: Exchange): number[] {
  const ports = query.getAll("ports").flatMap((list) => list.split(",").map(portNumber));
  if (ports.length >= 1 && ports.length <= MAX_PORTS) return ports;
  throw badRequest(`query parameter "ports" must name 1 to ${MAX_PORTS} ports`);
}

export async function streamPorts(
  exchange: Exchange,
  target: Target,
  core: Core,
  context: HttpContext,
): Promise<void> {
  const pod = (await core.reads.get({ ...target, subresource: "" })).object as Pod;
  const agreement = agree(exchange, PROTOCOLS);
  const ports = agreement.transport === "channels" ? portsAskedFor(exchange) : [];
  const line = new NodeLine(pod, core, context);
  try {
    // It is never started: it only shows now whether the node answers and has the pod.
    (await line.open({ dial: {} }, exchange.closeSignal())).cancel();
    if (agreement.transport !== "channels") {
      const onStream = pairing((pair) => void forward(line, pod, pair));
      return await aborted((await openSpdy(exchange, agreement, context, onStream)).closed);
    }
    const channels = ports.flatMap((_, i) => [2 * i, 2 * i + 1]);
    const { lanes, end } = await openChannels(exchange, agreement, context, channels);
    const serve = async (port: number, i: number): Promise<void> => {
      const [data, error] = [lanes.get(2 * i), lanes.get(2 * i + 1)];
      if (!data || !error) return;
      for (const lane of [data, error]) await lane.write(Buffer.of(port & 0xff, port >> 8));
      await forward(line, pod, { port: String(port), data, error });
    };
    await Promise.all(ports.map(serve));
    end();
  } finally {
    line.close();
  }
}
