// `pods/exec` and `pods/attach`.
import { aborted, onAbort } from "#base/abort";
import { realMs, realSeconds } from "#base/time";
import type { Pod } from "#kube/types";
import { asBuffer } from "#transport/rpc";
import type { Core } from "../../core/core.ts";
import { toJson, type Target } from "../../core/request.ts";
import { badRequest, toApiError } from "../../errors/api-errors.ts";
import type { Exchange } from "../http-call.ts";
import type { HttpContext } from "../http-deps.ts";
import { containerOf, NodeLine, sendInput, type NodeStream } from "./kubelet-connection.ts";
import type { Lane } from "./substream.ts";
import { terminalSizes } from "./terminal-sizes.ts";
import { agree, openChannels, openSpdy, type Agreement, type Connection } from "./upgrade.ts";

const PROTOCOLS = { webSocket: ["v5.channel.k8s.io", "v4.channel.k8s.io"], spdy: "v4.channel.k8s.io" };
/** By SPDY's name for each, in the order of their WebSocket channels. */
const LANES = ["stdin", "stdout", "stderr", "error", "resize"] as const;
const STREAM_CREATION = realSeconds(30);
/** A program reads its terminal's size as it starts, so it waits this long for a client that may send none. */
const FIRST_SIZE_WAIT = realMs(300);

type LaneName = (typeof LANES)[number];
type Client = Connection & { readonly lanes: Partial<Record<LaneName, Lane>> };

function lanesAskedFor(exchange: Exchange): LaneName[] {
  const tty = exchange.flag("tty") ?? false;
  // A terminal has one output.
  const standard = LANES.slice(0, 3).filter((name) => exchange.flag(name) && !(tty && name === "stderr"));
  if (standard.length === 0) throw badRequest("you must specify at least 1 of stdin, stdout, stderr");
  return [...standard, "error", ...(tty ? (["resize"] as const) : [])];
}

async function accept(
  exchange: Exchange,
  agreement: Agreement,
  wanted: readonly LaneName[],
  context: HttpContext,
): Promise<Client> {
  const lanes: Client["lanes"] = {};
  if (agreement.transport === "channels") {
    const channels = wanted.map((name) => LANES.indexOf(name));
    const connection = await openChannels(exchange, agreement, context, channels);
    for (const name of wanted) lanes[name] = connection.lanes.get(LANES.indexOf(name));
    // As from a kubelet, an empty message says that the connection is ready.
    await (lanes.stdout ?? lanes.stderr ?? lanes.error)?.write(Buffer.alloc(0));
    return { ...connection, lanes };
  }
  const complete = new AbortController();
  const connection = await openSpdy(exchange, agreement, context, (lane, headers) => {
    const name = wanted.find((each) => each === headers.get("streamtype") && !lanes[each]);
    if (!name) return lane.close();
    lanes[name] = lane;
    if (wanted.every((each) => lanes[each])) complete.abort();
  });
  await context.clock.within(STREAM_CREATION, () =>
    Promise.race([aborted(complete.signal), aborted(connection.closed)]),
  );
  return { ...connection, lanes };
}

async function sendInputs({ lanes }: Client, stream: NodeStream, { clock }: HttpContext): Promise<void> {
  const sized = new AbortController();
  const sendSizes = async (lane: Lane): Promise<void> => {
    for await (const resize of terminalSizes(lane.input)) {
      await stream.write({ resize });
      sized.abort();
    }
  };
  if (lanes.resize) {
    sendSizes(lanes.resize).catch(() => {});
    await clock.sleep(FIRST_SIZE_WAIT, sized.signal).catch(() => {});
  }
  await stream.write({});
  if (lanes.stdin) await sendInput(lanes.stdin.input, stream);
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

/** Gives the Status that ends the session. */
async function relayOutputs({ lanes }: Client, stream: NodeStream, { log }: HttpContext): Promise<object> {
  let code = 0;
  try {
    for await (const { data, isError, exitCode } of stream.outputs) {
      if (data.length > 0) await (isError ? lanes.stderr : lanes.stdout)?.write(asBuffer(data));
      code = exitCode;
    }
    return statusOfExit(code);
  } catch (error) {
    return toApiError(error, log).toStatus();
  }
}

export async function streamCommand(
  exchange: Exchange,
  target: Target,
  core: Core,
  context: HttpContext,
): Promise<void> {
  const pod = (await core.reads.get({ ...target, subresource: "" })).object as Pod;
  const container = containerOf(pod, exchange.text("container"));
  const agreement = agree(exchange, PROTOCOLS);
  const wanted = lanesAskedFor(exchange);
  const isExec = target.subresource === "exec";
  const command = isExec ? exchange.query.getAll("command") : [];
  if (isExec && !command[0]) throw badRequest("you must specify at least one command for the container");
  if (command.some((word) => word.includes("\0"))) throw badRequest("a command cannot hold a NUL character");
  const request = { command, stdin: wanted.includes("stdin"), tty: wanted.includes("resize") };

  const line = new NodeLine(pod, core, context);
  try {
    const kind = isExec ? { exec: request } : { attach: request };
    const stream = await line.open({ container, ...kind }, exchange.closeSignal());
    const client = await accept(exchange, agreement, wanted, context);
    onAbort(client.closed, stream.cancel);
    void sendInputs(client, stream, context);
    const status = await relayOutputs(client, stream, context);
    await client.lanes.error?.write(toJson(status));
    for (const lane of Object.values(client.lanes)) lane.close();
    client.end();
  } finally {
    line.close();
  }
}
