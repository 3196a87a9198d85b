import { onTestFinished } from "vitest";
import { nameOf } from "./objects.ts";
import { waitFor } from "./wait.ts";

const WRITERS = 3;

/** Writes ConfigMaps to a new namespace, and keeps what was acknowledged and what one watcher has seen. */
export async function acknowledgedWrites(cluster, namespace) {
  await cluster.apply(namespace);
  const acknowledged = [];
  let [sent, seen] = [0, []];
  onTestFinished(await cluster.api.follow("configMaps", namespace, (all) => (seen = all.map(nameOf))));

  /** Gives the status. */
  async function write() {
    const name = `write-${sent++}`;
    const request = { method: "POST", body: JSON.stringify({ metadata: { name } }) };
    const { status } = await cluster.api.send(`/api/v1/namespaces/${namespace}/configmaps`, request);
    if (status === 201) acknowledged.push(name);
    return status;
  }

  function writeUntil(what, isDone) {
    const writeOne = async () => (await write()) === 201 && isDone();
    return Promise.all(Array.from({ length: WRITERS }, () => waitFor(what, writeOne, { intervalMs: 20 })));
  }

  return {
    write,
    writeUntil,
    writeMore(count) {
      const goal = acknowledged.length + count;
      return writeUntil("writes to be taken", () => acknowledged.length >= goal);
    },
    watcherCatchesUp: () =>
      waitFor("the watcher to see them all", () => acknowledged.every((name) => seen.includes(name))),
    missingFrom: (names) => acknowledged.filter((name) => !names.includes(name)),
  };
}
