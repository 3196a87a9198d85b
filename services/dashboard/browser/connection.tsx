// The page's side of the protocol.
import { useEffect, useState } from "preact/hooks";
import { messageOf } from "#base/errors";
import { systemClock } from "#base/system-clock";
import { realMs, realSeconds } from "#base/time";
import type { Action, Overview, Rows, Update, Views } from "../protocol.ts";

const SILENCE_TIMEOUT = realSeconds(8);
const RETRY_PERIOD = realSeconds(1);

const clock = systemClock();
const headers = { authorization: `Bearer ${new URLSearchParams(location.search).get("token")}` };

async function call(path: string, init: RequestInit = {}): Promise<Response> {
  const response = await fetch(`/api/${path}`, { ...init, headers });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const perform = async (action: Action): Promise<string> =>
  (await call("action", { method: "POST", body: JSON.stringify(action) })).json() as Promise<string>;

export type PageState = { readonly [T in keyof Rows]: ReadonlyMap<string, Rows[T]> } & {
  readonly overview?: Overview;
  readonly summarized: boolean;
  readonly lostAtMs?: number;
};

const EMPTY: PageState = {
  nodes: new Map(),
  pods: new Map(),
  workloads: new Map(),
  services: new Map(),
  summarized: false,
};

function merged<R>(
  rows: ReadonlyMap<string, R>,
  changes?: Readonly<Record<string, R | null>>,
): ReadonlyMap<string, R> {
  if (!changes) return rows;
  const next = new Map(rows);
  for (const [key, row] of Object.entries(changes)) {
    if (row) next.set(key, row);
    else next.delete(key);
  }
  return next;
}

const updated = (state: PageState, update: Update): PageState => ({
  overview: update.overview ?? state.overview,
  summarized: update.summarized ?? state.summarized,
  nodes: merged(state.nodes, update.nodes),
  pods: merged(state.pods, update.pods),
  workloads: merged(state.workloads, update.workloads),
  services: merged(state.services, update.services),
});

async function readStream(show: (state: PageState) => void): Promise<void> {
  const end = new AbortController();
  try {
    const { body } = await clock.within(realSeconds(30), () => call("stream", { signal: end.signal }));
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    let state = EMPTY;
    let unfinished = "";
    while (reader) {
      const { value } = await clock.within(SILENCE_TIMEOUT, () => reader.read());
      if (value === undefined) return;
      const lines = (unfinished + value).split("\n");
      unfinished = lines.pop() ?? "";
      const updates = lines.filter((line) => line !== "{}").map((line) => JSON.parse(line) as Update);
      if (updates.length === 0) continue;
      state = updates.reduce(updated, state);
      show(state);
    }
  } finally {
    end.abort();
  }
}

/** Follows the stream of updates. Without a connection, it keeps the last state and sets `lostAtMs`. */
export function usePageState(): PageState {
  const [state, setState] = useState(EMPTY);
  useEffect(() => {
    const follow = async (): Promise<never> => {
      for (;;) {
        await readStream(setState).catch(() => {});
        setState((last) => (last.lostAtMs ? last : { ...last, lostAtMs: clock.now().epochMs }));
        await clock.sleep(RETRY_PERIOD);
      }
    };
    void follow();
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
  const path = `${view}?${new URLSearchParams(query).toString()}`;
  useEffect(() => {
    const end = new AbortController();
    const { signal } = end;
    const poll = async (): Promise<void> => {
      while (!signal.aborted) {
        const startedMs = clock.monotonicMs();
        try {
          if (!document.hidden)
            setPolled({ answer: (await (await call(path, { signal })).json()) as Views[V]["answer"] });
        } catch (error) {
          if (!signal.aborted) setPolled(({ answer }) => ({ answer, error: messageOf(error) }));
        }
        await clock.sleep(realMs(Math.max(periodMs, 2 * (clock.monotonicMs() - startedMs))));
      }
    };
    void poll();
    return () => end.abort();
  }, [path]);
  return polled;
}
