// The API server, the controllers and the agents each hold every object in memory, so the total has a limit.
import { getHeapStatistics } from "node:v8";
import { ApiError } from "#kube/api-error";

/**
 * The share of the heap that objects may take as JSON. Parsed objects take more, and a process that lists again holds
 * some of them twice.
 */
const HEAP_SHARE = 1 / 4;
/**
 * The growth that is allowed past the limit: enough for a status, a Lease, a Node or a deletion mark, so that a full
 * cluster keeps working and can be emptied.
 */
const SMALL_GROWTH_BYTES = 4096;
/** How far past the limit objects that small may still be created. */
const SMALL_OBJECTS_SHARE = 1.1;

const MIB = 2 ** 20;

/** Returns how many bytes of objects this process can be sure to load again. */
export const capacityBytes = (): number =>
  Math.floor((getHeapStatistics().heap_size_limit * HEAP_SHARE) / MIB) * MIB;

/** Refuses a write that would take the cluster's objects past the limit. `oldBytes` is undefined for a creation. */
export function checkCapacity(
  { heldBytes, limitBytes }: { readonly heldBytes: number; readonly limitBytes: number },
  oldBytes: number | undefined,
  newBytes: number,
): void {
  const growth = newBytes - (oldBytes ?? 0);
  if (heldBytes + growth <= limitBytes) return;
  const isUpdate = oldBytes !== undefined;
  if (growth <= SMALL_GROWTH_BYTES && (isUpdate || heldBytes <= limitBytes * SMALL_OBJECTS_SHARE)) return;
  throw new ApiError(
    507,
    "InsufficientStorage",
    `the cluster's objects would take more than ${limitBytes / MIB} MiB, which is all that its components can hold in memory; delete some first`,
  );
}
