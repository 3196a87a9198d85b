import { sum } from "#base/collections";
import type { LimitViolation, ContainerLimiter } from "./container-limiter.ts";
import { oomVictim } from "./oom.ts";

const totalOf = (members: readonly ContainerLimiter[]): number =>
  sum(members, ({ memoryBytes }) => memoryBytes);

/**
 * Kills containers until the rest fit in a memory limit that they share, and tells each how much room is left.
 * `leftBytes` are the files in memory that no running container is charged for.
 */
export function enforceSharedLimit(
  all: readonly ContainerLimiter[],
  { limitBytes, leftBytes }: { readonly limitBytes: number; readonly leftBytes: number },
  violation: LimitViolation,
): void {
  // A container that has been killed is about to free its memory.
  let members = all.filter(({ isKilled }) => !isKilled);
  const roomOf = (some: readonly ContainerLimiter[]): number => limitBytes - leftBytes - totalOf(some);
  if (roomOf(members) < 0) for (const member of members) member.measureExactly("to-enforce");
  while (roomOf(members) < 0) {
    const victim = oomVictim(members, limitBytes);
    if (!victim) break;
    victim.kill(violation);
    members = members.filter((member) => member !== victim);
  }
  const roomBytes = roomOf(members);
  for (const member of members) member.sharedRoomBytes = Math.min(member.sharedRoomBytes, roomBytes);
}
