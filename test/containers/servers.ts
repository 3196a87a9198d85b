import { GenericContainer, getContainerRuntimeClient, Wait } from "testcontainers";
import { PortPool } from "#transport/port-pool";

const ETCD_IMAGE = process.env.ETCD_IMAGE ?? "registry.k8s.io/etcd:3.5.21-0";
const NATS_IMAGE = process.env.NATS_IMAGE ?? "nats:2.10";

const ports = new PortPool();

async function startServer(container, scheme, port) {
  // An engine picks a new port at each start unless it is given one, and the cluster knows only the first.
  const host = await ports.take();
  const started = await container.withExposedPorts({ container: port, host }).start();
  const handle = (await getContainerRuntimeClient()).container.getById(started.getId());
  return {
    url: `${scheme}://${started.getHost()}:${host}`,
    async end(signal) {
      await handle.kill({ signal });
      await handle.wait();
    },
    /** With the files that it had. */
    restart: () => started.restart(),
    remove: () => started.stop(),
  };
}

export async function startEtcd() {
  const client = "http://0.0.0.0:2379";
  const container = new GenericContainer(ETCD_IMAGE)
    .withEntrypoint(["etcd"])
    .withCommand(["--data-dir=/data", `--listen-client-urls=${client}`, `--advertise-client-urls=${client}`])
    .withWaitStrategy(Wait.forHttp("/health", 2379));
  const server = await startServer(container, "http", 2379);

  /** Asks etcd itself, so that no cache of the API server's can answer. */
  async function namesUnder(folder) {
    const [key, end] = [`${folder}/`, `${folder}0`].map(btoa);
    const body = JSON.stringify({ key, range_end: end, keys_only: true });
    const response = await fetch(`${server.url}/v3/kv/range`, { method: "POST", body });
    if (!response.ok) throw new Error(`etcd answered ${response.status}: ${await response.text()}`);
    const { kvs = [] } = await response.json();
    return kvs.map((entry) => atob(entry.key).split("/").at(-1));
  }
  return { ...server, namesUnder };
}

export function startNats() {
  const container = new GenericContainer(NATS_IMAGE)
    .withCommand(["--port=4222"])
    .withWaitStrategy(Wait.forLogMessage("Server is ready"));
  return startServer(container, "nats", 4222);
}
