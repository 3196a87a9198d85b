// Checks the user's own NATS before a cluster starts. Components would wait for it in silence, and poll meanwhile.
import { connect, type NatsConnection } from "nats";
import type { Clock } from "#base/clock";
import { messageOf, UserError } from "#base/errors";
import { realSeconds } from "#base/time";
import { ALL_USAGE_SUBJECTS, BOOKMARK_SUBJECT, feedSubject, usageSubject } from "#protocol/names/subjects";
import type { Servers } from "#protocol/settings/servers";
import { natsOptions } from "./nats-bus.ts";

const CHECK_TIMEOUT = realSeconds(10);

/** A subject of each shape that components use, and the filter that its readers subscribe to. */
const SAMPLE_SUBJECTS = [
  ...[BOOKMARK_SUBJECT, feedSubject("pods"), feedSubject("pods", "node-1")].map((subject) => ({
    subject,
    filter: subject,
  })),
  { subject: usageSubject("node-1"), filter: ALL_USAGE_SUBJECTS },
];

/**
 * Sends itself a message on each subject. Returns the operation that was denied for the first one that did not
 * arrive.
 */
async function deniedOperationOn(
  connection: NatsConnection,
  prefix: string,
  clock: Clock,
): Promise<string | undefined> {
  const unpublishable = new Set<string>();
  void (async () => {
    for await (const { permissionContext } of connection.status()) {
      if (permissionContext?.operation === "publish") unpublishable.add(permissionContext.subject);
    }
  })();
  for (const sample of SAMPLE_SUBJECTS) {
    const subject = prefix + sample.subject;
    const filter = prefix + sample.filter;
    const subscription = connection.subscribe(filter, { callback: () => {} });
    connection.publish(subject);
    // A server answers in order, so the message or the refusal comes before this resolves.
    await connection.flush();
    if (subscription.getReceived() > 0) continue;
    // The client reports a refused publication a few promises later.
    await new Promise<void>((resolve) => clock.nextTurn(resolve));
    // A server may also accept a subscription, and then withhold the subjects that are denied.
    return unpublishable.has(subject) ? `publish to ${subject}` : `subscribe to ${filter}`;
  }
  return undefined;
}

async function tryServer(servers: Servers, clock: Clock): Promise<string | undefined> {
  const connection = await connect({ ...natsOptions(servers), reconnect: false });
  try {
    return await clock.within(CHECK_TIMEOUT, () =>
      deniedOperationOn(connection, servers.subjectPrefix ?? "", clock),
    );
  } finally {
    await connection.close();
  }
}

/**
 * Throws a UserError unless the bus is usable. One server must answer, and since each has its own permissions,
 * every one that answers must allow kubedrill's subjects.
 */
export async function checkBus(servers: Servers, clock: Clock): Promise<void> {
  const outcomes = await Promise.allSettled(
    servers.addresses.map((address) => tryServer({ ...servers, addresses: [address] }, clock)),
  );
  const denials = outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? [outcome.value] : []));
  const denied = denials.find(Boolean);
  if (denied) {
    throw new UserError(
      `cannot use NATS: this user may not ${denied}; allow it to publish and subscribe to "kubedrill.>"`,
    );
  }
  if (denials.length > 0) return;
  const reasons = outcomes.flatMap((outcome) =>
    outcome.status === "rejected" ? [messageOf(outcome.reason) || "the connection was closed"] : [],
  );
  throw new UserError(`cannot use NATS: ${[...new Set(reasons)].join("; ")}`);
}
