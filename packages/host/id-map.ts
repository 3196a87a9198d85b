// How the user and group ids of containers map to the ids of the cluster's user namespace.
//
// In that namespace, 0 is the user who started the cluster. With a range of subordinate ids, 1 to 65536 are that
// range, and hold the containers' ids 0 to 65535. No container's id is then the user's own.

export const ID_COUNT = 65_536;

/** The ids that larger ones borrow. systemd reserves these for dynamic users, so images do not use them. */
const FIRST_BORROWED_ID = 61_184;
/** A prime, so that ids which differ by a round number, as OpenShift's do, borrow different ones. */
const BORROWED_ID_COUNT = 4327;

/** One line of a uid_map or gid_map, with the field names of the OCI runtime specification. */
export interface IdMapping {
  readonly containerID: number;
  readonly hostID: number;
  readonly size: number;
}

const slotOf = (id: number): number => (id < ID_COUNT ? id : FIRST_BORROWED_ID + (id % BORROWED_ID_COUNT));

/**
 * The owner to give a file, from inside the cluster's user namespace, so that containers see `id` as its owner. It
 * holds for users and groups, and only with a range of ids.
 */
export const ownerOnDisk = (id: number): number => slotOf(id) + 1;

/** The map of a container with a range of ids. Each large id among `ids` takes the place of the one that it borrows. */
export function rangeMappings(ids: readonly number[]): IdMapping[] {
  const bySlot = new Map<number, number>();
  for (const id of ids) {
    const other = bySlot.get(slotOf(id)) ?? id;
    if (other !== id) throw new Error(`the ids ${other} and ${id} would be one owner on disk; change either`);
    bySlot.set(slotOf(id), id);
  }
  const borrowed = [...bySlot].filter(([slot, id]) => slot !== id).sort(([a], [b]) => a - b);
  const mappings: IdMapping[] = [];
  let next = 0;
  const mapUpTo = (end: number): void => {
    if (end > next) mappings.push({ containerID: next, hostID: ownerOnDisk(next), size: end - next });
  };
  for (const [slot, id] of borrowed) {
    mapUpTo(slot);
    mappings.push({ containerID: id, hostID: ownerOnDisk(id), size: 1 });
    next = slot + 1;
  }
  mapUpTo(ID_COUNT);
  return mappings;
}

export const formatIdMap = (mappings: readonly IdMapping[]): string =>
  mappings.map(({ containerID, hostID, size }) => `${containerID} ${hostID} ${size}\n`).join("");

/** Whether one line of the text of a uid_map or gid_map has the whole range of ids that begins at `first`. */
export const mapsRangeAt = (map: string, first: number): boolean =>
  map.split("\n").some((line) => {
    const [start = NaN, , size = 0] = line.trim().split(/\s+/).map(Number);
    return start <= first && first + ID_COUNT <= start + size;
  });
