// Tries a NATS of the user's own before a cluster starts. Components would wait for it in silence, and poll meanwhile.
import { connect, type NatsConnection } from "nats";
import type { Clock } from "#base/clock";
import { messageOf, UserError } from "#base/errors";
import { realSeconds } from "#base/time";
import { ALL_USAGE_SUBJECTS, BOOKMARK_SUBJECT, feedSubject, usageSubject } from "#protocol/names/subjects";
import type { Servers } from "#protocol/settings/servers";
import { natsOptions } from "./nats-bus.ts";

const ANSWER_LIMIT = realSeconds(10);

/** One subject of each shape that components use, and what its readers subscribe to. */
const TRIALS = [
  ...[BOOKMARK_SUBJECT, feedSubject("pods"), feedSubject("pods", "node-1")].map((subject) => ({
    subject,
    filter: subject,
  })),
  { subject: usageSubject("node-1"), filter: ALL_USAGE_SUBJECTS },
];

/** Sends itself a message on each subject, and says what stopped the first that did not arrive. */
async function obstacleOn(connection: NatsConnection, prefix: string): Promise<string | undefined> {
  const unpublishable = new Set<string>();
  void (async () => {
    for await (const { permissionContext } of connection.status()) {
      if (permissionContext?.operation === "publish") unpublishable.add(permissionContext.subject);
    }
  })();
  for (const trial of TRIALS) {
    const [subject, filter] = [prefix + trial.subject, prefix + trial.filter];
    const subscription = connection.subscribe(filter, { callback: () => {} });
    connection.publish(subject);
    // A server answers in order, so the message or the refusal comes before this resolves.
    await connection.flush();
    if (subscription.getReceived() > 0) continue;
    // The client reports a refused publication a few promises later.
    await new Promise((resolve) => setImmediate(resolve));
    // A server may also accept a subscription, and then withhold the subjects that are denied.
    return unpublishable.has(subject) ? `publish to ${subject}` : `subscribe to ${filter}`;
  }
  return undefined;
}

async function tryServer(servers: Servers, clock: Clock): Promise<string | undefined> {
  const connection = await connect({ ...natsOptions(servers), reconnect: false });
  try {
    return await clock.within(ANSWER_LIMIT, () => obstacleOn(connection, servers.subjectPrefix ?? ""));
  } finally {
    await connection.close();
  }
}

/** One server must answer. Each has permissions of its own, so every one that answers must allow our subjects. */
export async function checkBus(servers: Servers, clock: Clock): Promise<void> {
  const outcomes = await Promise.allSettled(
    servers.addresses.map((address) => tryServer({ ...servers, addresses: [address] }, clock)),
  );
  const obstacles = outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? [outcome.value] : []));
  const obstacle = obstacles.find(Boolean);
  if (obstacle) {
    throw new UserError(
      `cannot use NATS: this user may not ${obstacle}; allow it to publish and subscribe to "kubedrill.>"`,
    );
  }
  if (obstacles.length > 0) return;
  const reasons = outcomes.flatMap((outcome) =>
    outcome.status === "rejected" ? [messageOf(outcome.reason) || "the connection was closed"] : [],
  );
  throw new UserError(`cannot use NATS: ${[...new Set(reasons)].join("; ")}`);
}
