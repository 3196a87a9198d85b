import { once } from "node:events";
import { get } from "node:http";
import { text as readText } from "node:stream/consumers";
import { setTimeout as pause } from "node:timers/promises";
import { conditionOf, isReady, nameOf } from "./objects.ts";

/** For a check that starts a program, which at the usual pace would take a whole core. */
export const SPARINGLY = { intervalMs: 500 };

/** The longest of Kubernetes' own waits, with room to spare. */
const SIMULATED_TIMEOUT_MS = 20 * 60_000;

let simulatedClock;

/** Has every wait move this simulated clock, in place of letting real time pass. Undefined ends that. */
export function waitOnClock(clock) {
  simulatedClock = clock;
}

/** Gives a function that lets time pass until the next check, and tells whether the wait may go on. */
function pacer({ timeoutMs, intervalMs = 100 }) {
  const clock = simulatedClock;
  const nowMs = () => (clock ? clock.now().epochMs : Date.now());
  const startMs = nowMs();
  return async () => {
    const elapsedMs = nowMs() - startMs;
    if (elapsedMs > (timeoutMs ?? (clock ? SIMULATED_TIMEOUT_MS : 60_000))) return false;
    // Simulated minutes cost little unless each is checked hundreds of times.
    await (clock ? clock.advance(Math.max(intervalMs, Math.floor(elapsedMs / 20))) : pause(intervalMs));
    return true;
  };
}

export class WaitTimeout extends Error {}

/** Whether an error is a mistake in the check itself. `fetch` also throws a TypeError, but gives it a cause. */
const isProgrammingError = (error) =>
  error instanceof ReferenceError || (error instanceof TypeError && error.cause === undefined);

/**
 * Polls until `check` gives something truthy, and returns that. A check that throws counts as "not yet", unless it is a
 * programming error, which ends the wait at once. So read a field that is not set at first with `?.`.
 */
export async function waitFor(what, check, options = {}) {
  const passTime = pacer(options);
  for (;;) {
    let cause;
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      if (isProgrammingError(error)) throw error;
      cause = error;
    }
    if (!(await passTime())) throw new WaitTimeout(`timed out waiting for ${what}`, { cause });
  }
}

/** The object, once `check` holds for it. A time-out shows its last status. */
export const objectWhen = (cluster, plural, name, namespace, check) =>
  waitFor(`${plural}/${name}: ${check}`, async () => {
    const object = await cluster.api.get(plural, name, namespace);
    if (!object) throw new Error("it does not exist");
    if (check(object)) return object;
    throw new Error(JSON.stringify(object.status));
  });

export const podWhen = (cluster, namespace, name, check) =>
  objectWhen(cluster, "pods", name, namespace, check);

export const nodeReadyIs = (cluster, name, status) =>
  waitFor(
    `${name} to be Ready=${status}`,
    async () => conditionOf(await cluster.api.get("nodes", name), "Ready")?.status === status,
  );

export const gone = (cluster, plural, name, namespace) =>
  waitFor(`${plural}/${name} to go`, async () => !(await cluster.api.get(plural, name, namespace)));

export const none = (cluster, plural, namespace) =>
  waitFor(
    `no ${plural} in ${namespace}`,
    async () => (await cluster.api.list(plural, namespace)).length === 0,
  );

/** The first event that is about this name, has this reason and says this text, as far as they are given. */
export const eventIn = (cluster, namespace, { name, reason, text = "" }) =>
  waitFor(`an event of ${JSON.stringify({ namespace, name, reason, text })}`, async () =>
    (await cluster.api.list("events", namespace)).find(
      (event) =>
        (!name || event.involvedObject.name === name) &&
        (!reason || event.reason === reason) &&
        event.message.includes(text),
    ),
  );

/** Waits until a namespace's pods are exactly `count` ready ones, and returns them. */
export const readyPods = (cluster, namespace, count, selector = "") =>
  waitFor(`${count} ready pods in ${namespace}`, async () => {
    const pods = await cluster.api.list("pods", namespace, selector);
    return pods.length === count && pods.every(isReady) && pods;
  });

/** Routes trail readiness by up to a second. Waits until a Service's lead to exactly these pods. */
export const routedTo = (cluster, namespace, pods, target = "svc/web") =>
  waitFor(`${target} to be routed to its pods`, async () => {
    const { requestsByPod } = await cluster.load(namespace, target, { rate: 100, duration: "300ms" });
    return Object.keys(requestsByPod).sort().join() === pods.map(nameOf).sort().join();
  });

/**
 * The body of the first 200 from a port on loopback. A Service's port closes connections until a pod is ready, and the
 * first `fetch` of a Node 20 process never settles if that happens to it.
 */
export const answerOn = (port) =>
  waitFor(`port ${port} to answer`, async () => {
    const [response] = await once(get({ host: "127.0.0.1", port, agent: false }), "response");
    const body = await readText(response);
    return response.statusCode === 200 && body;
  });

/** Only NATS carries usage samples, so a new one shows that it works. */
export function freshUsageSample(cluster, node) {
  const laterMs = Date.now() + 2000;
  return waitFor("a newer sample", async () => {
    const { body } = await cluster.api.send(`/apis/metrics.k8s.io/v1beta1/nodes/${node}`);
    return Date.parse(JSON.parse(body).timestamp) > laterMs;
  });
}
