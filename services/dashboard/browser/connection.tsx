// The page's side of the protocol.
import { useEffect, useState } from "preact/hooks";
import { messageOf } from "#base/errors";
import { systemClock } from "#base/system-clock";
import { realMs, realSeconds } from "#base/time";
import type { Action, Overview, Rows, Update, Views } from "../protocol.ts";

const SILENCE_LIMIT = realSeconds(8);
const RETRY = realSeconds(1);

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

const updated = (live: PageState, update: Update): PageState => ({
  overview: update.overview ?? live.overview,
  summarized: update.summarized ?? live.summarized,
  nodes: merged(live.nodes, update.nodes),
  pods: merged(live.pods, update.pods),
  workloads: merged(live.workloads, update.workloads),
  services: merged(live.services, update.services),
});

async function readStream(show: (live: PageState) => void): Promise<void> {
  const end = new AbortController();
  try {
    const { body } = await clock.within(realSeconds(30), () => call("stream", { signal: end.signal }));
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    let [live, unfinished] = [EMPTY, ""];
    while (reader) {
      const { value } = await clock.within(SILENCE_LIMIT, () => reader.read());
      if (value === undefined) return;
      const lines = (unfinished + value).split("\n");
      unfinished = lines.pop() ?? "";
      const updates = lines.filter((line) => line !== "{}").map((line) => JSON.parse(line) as Update);
      if (updates.length > 0) show((live = updates.reduce(updated, live)));
    }
  } finally {
    end.abort();
  }
}

/** Without a connection, it keeps what it last saw and says since when. */
export function usePageState(): PageState {
  const [live, setLive] = useState(EMPTY);
  useEffect(() => {
    void (async () => {
      for (;;) {
        await readStream(setLive).catch(() => {});
        setLive((last) => (last.lostAtMs ? last : { ...last, lostAtMs: clock.now().epochMs }));
        await clock.sleep(RETRY);
      }
    })();
  }, []);
  return live;
}

export interface Polled<T> {
  readonly answer?: T;
  readonly error?: string;
}

/** Asks again and again while the page is in sight; less often for what is slow to answer. */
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
