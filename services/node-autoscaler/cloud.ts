import { randomInt } from "node:crypto";
import type { ToComponent, ToSupervisor } from "#protocol/messages/launch";
import type { FleetOrder, Member } from "#protocol/settings/node-pools";

/** Carries out an order, and gives the machines that there are after it. */
export type Cloud = (order: FleetOrder) => Promise<readonly Member[]>;

/** The supervisor answers every order, and this process ends with it. */
export function supervisorCloud(): Cloud {
  // An answer meant for an earlier life of this process must match no order of this one.
  let lastId = randomInt(2 ** 40);
  const askers = new Map<number, (answer: Extract<ToComponent, { type: "fleet" }>) => void>();
  process.on("message", (message: ToComponent) => {
    if (message.type !== "fleet") return;
    askers.get(message.id)?.(message);
    askers.delete(message.id);
  });
  return (order) =>
    new Promise((resolve, reject) => {
      askers.set(++lastId, ({ members, refusal }) =>
        refusal ? reject(new Error(refusal)) : resolve(members),
      );
      process.send?.({ type: "fleet", id: lastId, order } satisfies ToSupervisor, () => {});
    });
}
