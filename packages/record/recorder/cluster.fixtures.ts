import { FakeClock } from "#base/fake-clock";
import { runtimeOf } from "#protocol/names/component-names";

const pending = () => new Promise(() => {});

/** The supervisor's status of a cluster whose nodes all have a running runtime. */
export const aStatus = (nodes = [{ name: "node-0" }], more = {}) => ({
  speed: 1,
  faults: [],
  nodes,
  components: nodes.map(({ name }) => ({ name: runtimeOf(name), state: "running" })),
  ...more,
});

export const aReading = (podUid, atMs, more = {}) => ({
  id: podUid,
  podUid,
  name: "app",
  atMs,
  startedAtMs: 0,
  cpuMs: 0,
  cpuPeriods: 0,
  throttledPeriods: 0,
  starvedMs: 0,
  memoryBytes: 5,
  ...more,
});

/** The access to an empty cluster on a fake clock that starts at 0. A test replaces the calls that it is about. */
export const aClusterAccess = ({ api = {}, control = {} } = {}) => ({
  clock: new FakeClock("1970-01-01T00:00:00Z"),
  api: {
    listing: async () => ({ items: [], metadata: { resourceVersion: "1" } }),
    list: async () => [],
    watch: () => ({ [Symbol.asyncIterator]: () => ({ next: pending }) }),
    isReady: async () => true,
    ...api,
  },
  control: {
    status: async () => aStatus(),
    containersOn: async () => [],
    loadsAfter: async (cursor) => ({ cursor, seconds: [], running: [], ended: [] }),
    fullFolder: () => undefined,
    metricsOf: async () => "",
    ...control,
  },
});
