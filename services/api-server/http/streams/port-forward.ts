// Serves `pods/portforward`.
// Upstream: staging/src/k8s.io/kubelet/pkg/cri/streaming/portforward/httpstream.go.
import { aborted, onAbort } from "#base/abort";
import { messageOf } from "#base/errors";
import { ApiError } from "#kube/api-error";
import type { Pod } from "#kube/types";
import { asBuffer } from "#transport/rpc";
import type { Core } from "../../core/core.ts";
import type { Target } from "../../core/request.ts";
import { badRequest } from "../../errors/api-errors.ts";
import type { HttpDeps } from "../http-deps.ts";
import type { RestCall } from "../rest-call.ts";
import { KubeletConnection, sendInput } from "./kubelet-connection.ts";
import type { Headers } from "./spdy/headers.ts";
import type { Substream } from "./substream.ts";
import { negotiateProtocol, openChannels, openSpdy } from "./upgrade.ts";

const PROTOCOLS = {
  webSocket: ["SPDY/3.1+portforward.k8s.io", "v4.channel.k8s.io"],
  spdy: "portforward.k8s.io",
};
/** The most ports in one request. Each port takes two of a WebSocket's 255 channels. */
const MAX_PORTS = 127;

/** The two substreams of one forwarded TCP connection. */
interface Pair {
  readonly port: string;
  readonly data: Substream;
  readonly error: Substream;
}

export function portNumber(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) >= 1 && Number(text) <= 65_535) return Number(text);
  throw badRequest(`a port must be a number from 1 to 65535, not ${JSON.stringify(text)}`);
}

async function forward(
  kubelet: KubeletConnection,
  { metadata }: Pod,
  { port, data, error }: Pair,
): Promise<void> {
  try {
    const stream = await kubelet.open({ dial: { port: portNumber(port) } }, data.closed);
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

/** Returns a listener that pairs up streams. A client opens two for each connection, with the same `requestid`. */
export function streamPairer(onPair: (pair: Pair) => void): (substream: Substream, headers: Headers) => void {
  const unpaired = new Map<string, { readonly substream: Substream; readonly type: string }>();
  return (substream, headers) => {
    const id = headers.get("requestid");
    const type = headers.get("streamtype");
    if (id === undefined || (type !== "data" && type !== "error")) return substream.close();
    const other = unpaired.get(id);
    if (other?.type === type) return substream.close();
    if (!other) {
      unpaired.set(id, { substream, type });
      onAbort(substream.closed, () => {
        if (unpaired.get(id)?.substream === substream) unpaired.delete(id);
      });
      return;
    }
    unpaired.delete(id);
    const [data, error] = type === "data" ? [substream, other.substream] : [other.substream, substream];
    onPair({ port: headers.get("port") ?? "", data, error });
  };
}

function portsAskedFor({ query }: RestCall): number[] {
  const ports = query.getAll("ports").flatMap((list) => list.split(",").map(portNumber));
  if (ports.length >= 1 && ports.length <= MAX_PORTS) return ports;
  throw badRequest(`query parameter "ports" must name 1 to ${MAX_PORTS} ports`);
}

export async function streamPorts(call: RestCall, target: Target, core: Core, deps: HttpDeps): Promise<void> {
  const pod = (await core.reads.get({ ...target, subresource: "" })).object as Pod;
  const negotiated = negotiateProtocol(call, PROTOCOLS);
  const ports = negotiated.transport === "channels" ? portsAskedFor(call) : [];
  const kubelet = new KubeletConnection(pod, core, deps);
  try {
    // This stream is never started. It only shows early whether the node answers and has the pod.
    (await kubelet.open({ dial: {} }, call.closeSignal())).cancel();
    if (negotiated.transport !== "channels") {
      const onStream = streamPairer((pair) => void forward(kubelet, pod, pair));
      return await aborted((await openSpdy(call, negotiated, deps, onStream)).closed);
    }
    const channels = ports.flatMap((_, i) => [2 * i, 2 * i + 1]);
    const { substreams, end } = await openChannels(call, negotiated, deps, channels);
    const serve = async (port: number, i: number): Promise<void> => {
      const data = substreams.get(2 * i);
      const error = substreams.get(2 * i + 1);
      if (!data || !error) return;
      for (const substream of [data, error]) await substream.write(Buffer.of(port & 0xff, port >> 8));
      await forward(kubelet, pod, { port: String(port), data, error });
    };
    await Promise.all(ports.map(serve));
    end();
  } finally {
    kubelet.close();
  }
}
