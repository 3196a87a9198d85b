// Serves `pods/exec` and `pods/attach`.
// Upstream: staging/src/k8s.io/kubelet/pkg/cri/streaming/remotecommand/httpstream.go.
import { aborted, onAbort } from "#base/abort";
import { realMs, realSeconds } from "#base/time";
import type { Pod } from "#kube/types";
import { asBuffer } from "#transport/rpc";
import type { Core } from "../../core/core.ts";
import { toJson, type Target } from "../../core/request.ts";
import { badRequest, toApiError } from "../../errors/api-errors.ts";
import type { HttpDeps } from "../http-deps.ts";
import type { RestCall } from "../rest-call.ts";
import { containerOf, KubeletConnection, sendInput, type KubeletStream } from "./kubelet-connection.ts";
import type { Substream } from "./substream.ts";
import { terminalSizes } from "./terminal-sizes.ts";
import {
  negotiateProtocol,
  openChannels,
  openSpdy,
  type Connection,
  type NegotiatedProtocol,
} from "./upgrade.ts";

const PROTOCOLS = { webSocket: ["v5.channel.k8s.io", "v4.channel.k8s.io"], spdy: "v4.channel.k8s.io" };
/** SPDY's names for the streams of a command, in the order of their WebSocket channels. */
const STREAM_TYPES = ["stdin", "stdout", "stderr", "error", "resize"] as const;
const STREAM_CREATION_TIMEOUT = realSeconds(30);
/**
 * How long a command's start waits for the terminal's first size. A program reads the size as it starts, but a client
 * may send none.
 */
const FIRST_SIZE_TIMEOUT = realMs(300);

type StreamType = (typeof STREAM_TYPES)[number];
type Client = Connection & { readonly substreams: Partial<Record<StreamType, Substream>> };

function streamTypesAskedFor(call: RestCall): StreamType[] {
  const tty = call.flag("tty") ?? false;
  // A terminal has one output.
  const standard = STREAM_TYPES.slice(0, 3).filter((name) => call.flag(name) && !(tty && name === "stderr"));
  if (standard.length === 0) throw badRequest("you must specify at least 1 of stdin, stdout, stderr");
  return [...standard, "error", ...(tty ? (["resize"] as const) : [])];
}

async function accept(
  call: RestCall,
  negotiated: NegotiatedProtocol,
  wanted: readonly StreamType[],
  deps: HttpDeps,
): Promise<Client> {
  const substreams: Client["substreams"] = {};
  if (negotiated.transport === "channels") {
    const channels = wanted.map((name) => STREAM_TYPES.indexOf(name));
    const connection = await openChannels(call, negotiated, deps, channels);
    for (const name of wanted) substreams[name] = connection.substreams.get(STREAM_TYPES.indexOf(name));
    // As from a kubelet, an empty message says that the connection is ready.
    await (substreams.stdout ?? substreams.stderr ?? substreams.error)?.write(Buffer.alloc(0));
    return { ...connection, substreams };
  }
  const complete = new AbortController();
  const connection = await openSpdy(call, negotiated, deps, (substream, headers) => {
    const name = wanted.find((each) => each === headers.get("streamtype") && !substreams[each]);
    if (!name) return substream.close();
    substreams[name] = substream;
    if (wanted.every((each) => substreams[each])) complete.abort();
  });
  await deps.clock.within(STREAM_CREATION_TIMEOUT, () =>
    Promise.race([aborted(complete.signal), aborted(connection.closed)]),
  );
  return { ...connection, substreams };
}

async function sendInputs({ substreams }: Client, stream: KubeletStream, { clock }: HttpDeps): Promise<void> {
  const sized = new AbortController();
  const sendSizes = async (substream: Substream): Promise<void> => {
    for await (const resize of terminalSizes(substream.input)) {
      await stream.write({ resize });
      sized.abort();
    }
  };
  if (substreams.resize) {
    sendSizes(substreams.resize).catch(() => {});
    await clock.sleep(FIRST_SIZE_TIMEOUT, sized.signal).catch(() => {});
  }
  await stream.write({});
  if (substreams.stdin) await sendInput(substreams.stdin.input, stream);
}

function statusOfExit(code: number): object {
  if (code === 0) return { metadata: {}, status: "Success" };
  return {
    metadata: {},
    status: "Failure",
    message: `command terminated with non-zero exit code: ${code}`,
    reason: "NonZeroExitCode",
    details: { causes: [{ reason: "ExitCode", message: String(code) }] },
  };
}

/** Relays a command's output, and returns the Status that ends the session. */
async function relayOutputs(
  { substreams }: Client,
  stream: KubeletStream,
  { log }: HttpDeps,
): Promise<object> {
  let code = 0;
  try {
    for await (const { data, isError, exitCode } of stream.outputs) {
      if (data.length > 0) await (isError ? substreams.stderr : substreams.stdout)?.write(asBuffer(data));
      code = exitCode;
    }
    return statusOfExit(code);
  } catch (error) {
    return toApiError(error, log).toStatus();
  }
}

export async function streamCommand(
  call: RestCall,
  target: Target,
  core: Core,
  deps: HttpDeps,
): Promise<void> {
  const pod = (await core.reads.get({ ...target, subresource: "" })).object as Pod;
  const container = containerOf(pod, call.text("container"));
  const negotiated = negotiateProtocol(call, PROTOCOLS);
  const wanted = streamTypesAskedFor(call);
  const isExec = target.subresource === "exec";
  const command = isExec ? call.query.getAll("command") : [];
  if (isExec && !command[0]) throw badRequest("you must specify at least one command for the container");
  if (command.some((word) => word.includes("\0"))) throw badRequest("a command cannot hold a NUL character");
  const request = { command, stdin: wanted.includes("stdin"), tty: wanted.includes("resize") };

  const kubelet = new KubeletConnection(pod, core, deps);
  try {
    const kind = isExec ? { exec: request } : { attach: request };
    const stream = await kubelet.open({ container, ...kind }, call.closeSignal());
    const client = await accept(call, negotiated, wanted, deps);
    onAbort(client.closed, stream.cancel);
    void sendInputs(client, stream, deps);
    const status = await relayOutputs(client, stream, deps);
    await client.substreams.error?.write(toJson(status));
    for (const substream of Object.values(client.substreams)) substream.close();
    client.end();
  } finally {
    kubelet.close();
  }
}
