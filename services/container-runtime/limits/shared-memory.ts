import { sum } from "#base/collections";
import type { LimitViolation, ContainerLimiter } from "./container-limiter.ts";
import { oomVictim } from "./oom.ts";

const totalOf = (members: readonly ContainerLimiter[]): number =>
  sum(members, ({ memoryBytes }) => memoryBytes);

/** Kills containers until the rest fit in a memory limit that they share, and tells each how much room is left. */
export function enforceSharedLimit(
  all: readonly ContainerLimiter[],
  limitBytes: number,
  violation: LimitViolation,
): void {
  // A container that has been killed is about to free its memory.
  let members = all.filter(({ isKilled: isDoomed }) => !isDoomed);
  if (totalOf(members) > limitBytes) for (const member of members) member.measureExactly();
  while (totalOf(members) > limitBytes) {
    const victim = oomVictim(members, limitBytes);
    if (!victim) break;
    victim.kill(violation);
    members = members.filter((member) => member !== victim);
  }
  const roomBytes = limitBytes - totalOf(members);
  for (const member of members) member.sharedRoomBytes = Math.min(member.sharedRoomBytes, roomBytes);
}
