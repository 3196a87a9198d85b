// The page's side of the protocol: one WebSocket, which is opened again whenever it is lost.
import { useEffect, useState } from "preact/hooks";
import { messageOf } from "#base/errors";
import { systemClock } from "#base/system-clock";
import { realMs, realSeconds } from "#base/time";
import { EMPTY, updated, type PageState } from "../page-state.ts";
import { ACTION_DEADLINE_MS, MAX_PAGES, TOO_MANY_PAGES } from "../protocol.ts";
import type { Action, PageMessage, ServerMessage, Views } from "../protocol.ts";

const SILENCE_TIMEOUT = realSeconds(6);
/** The first visit starts the page's process, which then reads the whole cluster. */
const CONNECT_TIMEOUT = realSeconds(30);
const RETRY_PERIOD = realSeconds(1);

const LOST = {
  noContact:
    "No contact with the cluster. Everything here is shown as it last was, until the cluster is back.",
  otherServer: "Another cluster or program has this address now. `kubedrill status` shows the cluster's own.",
  tooMany: `${MAX_PAGES} pages of this cluster are open, which is the most. Close one to use this page.`,
};
const NOT_SENT = "Not done, as the page has no contact with the cluster.";
const NOT_CONFIRMED = "The cluster did not answer. If this has not been done yet, it will not be done later.";
const NO_OUTCOME = "This was started, and then contact with the cluster was lost.";
const NO_VIEW = "the page has no contact with the cluster";

export const clock = systemClock();
const token = new URLSearchParams(location.search).get("token") ?? "";

interface Call {
  readonly resolve: (value: unknown) => void;
  readonly reject: (error: Error) => void;
  /** What to say if the connection ends first. */
  ifLost: string;
}

interface Session {
  readonly socket: WebSocket;
  /** Added to this page's monotonic clock, it gives a time that the server's has reached. */
  offsetMs: number;
}

let session: Session | undefined;
let lastId = 0;
const calls = new Map<number, Call>();

/** Whether the server knows the token. It also spares Firefox failed WebSockets, after which it waits up to a minute. */
async function isOwnServer(signal: AbortSignal): Promise<boolean> {
  const bytesOf = (text: string): Uint8Array<ArrayBuffer> => new TextEncoder().encode(text);
  const challenge = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const proof = await (
    await fetch(`/proof?of=${challenge}`, { signal, referrerPolicy: "no-referrer" })
  ).arrayBuffer();
  const key = await crypto.subtle.importKey("raw", bytesOf(token), { name: "HMAC", hash: "SHA-256" }, false, [
    "verify",
  ]);
  return crypto.subtle.verify("HMAC", key, proof, bytesOf(challenge));
}

function settle(message: Exclude<ServerMessage, { type: "update" }>): void {
  const call = calls.get(message.id);
  if (!call) return;
  if (message.type === "started") {
    call.ifLost = NO_OUTCOME;
    return;
  }
  calls.delete(message.id);
  if (message.type === "answer") call.resolve(message.value);
  else call.reject(new Error(message.reason));
}

/** Shows each new state, and resolves with the words for why the connection has ended. */
function follow(show: (state: PageState) => void): Promise<string> {
  return new Promise((resolve) => {
    const socket = new WebSocket(`ws://${location.host}/socket?token=${token}`);
    let state = EMPTY;
    const end = (why: string): void => {
      silence.cancel();
      socket.onmessage = socket.onclose = null;
      socket.close();
      session = undefined;
      for (const { reject, ifLost } of calls.values()) reject(new Error(ifLost));
      calls.clear();
      resolve(why);
    };
    let silence = clock.after(CONNECT_TIMEOUT, () => end(LOST.noContact));
    socket.onclose = ({ code }) => end(code === TOO_MANY_PAGES ? LOST.tooMany : LOST.noContact);
    socket.onmessage = ({ data }: MessageEvent<string>) => {
      silence.cancel();
      silence = clock.after(SILENCE_TIMEOUT, () => end(LOST.noContact));
      const message = JSON.parse(data) as ServerMessage;
      if (message.type !== "update") return settle(message);
      session = { socket, offsetMs: message.atMs - clock.monotonicMs() };
      if (Object.keys(message.update).length === 0) return;
      state = updated(state, message.update);
      show(state);
    };
  });
}

/** Nothing is queued: a message that cannot be sent now is never sent. */
function send(
  messageOf: (id: number, serverMs: number) => PageMessage,
  ifNotSent: string,
  ifLost: string,
): Promise<unknown> {
  return new Promise((resolve, reject) => {
    if (session?.socket.readyState !== WebSocket.OPEN) throw new Error(ifNotSent);
    calls.set(++lastId, { resolve, reject, ifLost });
    session.socket.send(JSON.stringify(messageOf(lastId, clock.monotonicMs() + session.offsetMs)));
  });
}

export const perform = (action: Action): Promise<string> =>
  send(
    (id, serverMs) => ({ id, action, deadlineMs: serverMs + ACTION_DEADLINE_MS }),
    NOT_SENT,
    NOT_CONFIRMED,
  ) as Promise<string>;

/** Follows the cluster. Without a connection, it keeps the last state and sets `lost`. */
export function usePageState(): PageState {
  const [state, setState] = useState(EMPTY);
  useEffect(() => {
    const connect = async (): Promise<string> =>
      (await clock.within(CONNECT_TIMEOUT, isOwnServer)) ? follow(setState) : LOST.otherServer;
    const stayConnected = async (): Promise<never> => {
      for (;;) {
        const text = await connect().catch(() => LOST.noContact);
        setState((last) => ({ ...last, lost: { text, sinceMs: last.lost?.sinceMs ?? clock.now().epochMs } }));
        await clock.sleep(RETRY_PERIOD);
      }
    };
    void stayConnected();
  }, []);
  return state;
}

export interface Polled<T> {
  readonly answer?: T;
  readonly error?: string;
}

/** Polls a view while the page is visible, and less often if the view is slow to answer. */
export function useView<V extends keyof Views>(
  view: V,
  query: Views[V]["query"],
  periodMs = 1000,
): Polled<Views[V]["answer"]> {
  const [polled, setPolled] = useState<Polled<Views[V]["answer"]>>({});
  useEffect(() => {
    let isWanted = true;
    const read = async (): Promise<void> => {
      try {
        const answer = (await send((id) => ({ id, view, query }), NO_VIEW, NO_VIEW)) as Views[V]["answer"];
        if (isWanted) setPolled({ answer });
      } catch (error) {
        if (isWanted) setPolled(({ answer }) => ({ answer, error: messageOf(error) }));
      }
    };
    const poll = async (): Promise<void> => {
      for (let isFirst = true; isWanted; isFirst = false) {
        const startedMs = clock.monotonicMs();
        if (isFirst || !document.hidden) await read();
        await clock.sleep(realMs(Math.max(periodMs, 2 * (clock.monotonicMs() - startedMs))));
      }
    };
    void poll();
    return () => (isWanted = false);
  }, [view, JSON.stringify(query)]);
  return polled;
}
