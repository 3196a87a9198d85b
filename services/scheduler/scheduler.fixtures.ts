import { testDeps } from "#base/deps.fixtures";
import { seededRandom } from "#base/random";
import { stateOf } from "#scheduling/cluster.fixtures";
import { Scheduler } from "./scheduler.ts";

/** A scheduler over pods held in a Map. `beforeWrite` may delay a write, or fail it by throwing. While `lags`, its news waits for `hear`. */
export function startScheduler({
  nodes = [],
  pods = [],
  beforeWrite = () => {},
  seed = 1,
  lags = () => false,
} = {}) {
  const deps = testDeps();
  const store = new Map();
  const [bound, evicted, reports] = [[], [], []];
  const state = stateOf();
  let updater;
  let term = 0;

  const news = [];
  const hear = (count = Infinity) => news.splice(0, count).forEach((tell) => tell());
  const publish = (tell) => {
    news.push(tell);
    if (!lags()) hear();
  };
  const put = (pod) => {
    store.set(pod.metadata.name, pod);
    publish(() => updater.setPod(pod));
  };
  const change = (name, { metadata, spec, status }) => {
    const pod = store.get(name);
    put({
      ...pod,
      metadata: { ...pod.metadata, ...metadata },
      spec: { ...pod.spec, ...spec },
      status: { ...pod.status, ...status },
    });
    // A write settles only once the cache shows it.
    hear();
  };
  const remove = (name) => {
    const pod = store.get(name);
    if (pod) publish(() => updater.removePod(pod.metadata.uid));
    store.delete(name);
  };

  /** A new leader, which knows only what is stored. The writes of the last one are fenced off. */
  const elect = (ownState = stateOf()) => {
    const ownTerm = ++term;
    news.length = 0;
    const write = async (name) => {
      await beforeWrite(name);
      if (ownTerm !== term) await new Promise(() => {});
    };
    const effects = {
      async bind({ metadata: { name } }, nodeName) {
        await write(name);
        if (!store.has(name)) throw new Error("not found");
        if (store.get(name).metadata.deletionTimestamp) throw new Error("being deleted");
        bound.push(`${name}@${nodeName}`);
        change(name, { spec: { nodeName } });
      },
      async evict({ metadata: { name } }) {
        await write(name);
        if (!store.has(name)) return;
        evicted.push(name);
        const conditions = [{ type: "DisruptionTarget", status: "True", reason: "PreemptionByScheduler" }];
        change(name, { metadata: { deletionTimestamp: "2026-01-01T00:00:30Z" }, status: { conditions } });
      },
      report: ({ metadata }, failure) => reports.push({ name: metadata.name, ...failure }),
    };
    deps.metrics.clear();
    ({ updater } = new Scheduler(ownState, effects, seededRandom(seed), deps));
    for (const node of nodes) updater.setNode(node);
    for (const pod of store.values()) updater.setPod(pod);
  };
  elect(state);
  pods.forEach(put);

  return {
    ...deps,
    store,
    state,
    bound,
    evicted,
    reports,
    put,
    change,
    remove,
    elect,
    hear,
    setNode: (node) => updater.setNode(node),
    removeNode: (name) => updater.removeNode(name),
    /** Lets the scheduler work until it has nothing left that is due. */
    async settle(ms = 0) {
      await deps.clock.advance(ms);
      for (let turn = 0; turn < 8; turn++) await deps.clock.advance(0);
    },
  };
}
