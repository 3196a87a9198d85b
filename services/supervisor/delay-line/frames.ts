// The supervisor routes a packet to the delay line through a neighbour whose MAC address spells out the delay. So each
// frame says how long it must wait, and the line needs no settings.

export interface Delay {
  readonly delayMs: number;
  readonly jitterMs: number;
}

const MAC_BYTES = 6;
/** The first byte of a unicast address that is locally administered. The other five hold two numbers of 20 bits. */
const MARKER = 0x02;
const FIELD_SIZE = 2 ** 20;
const UNITS_PER_MS = 10;

/** The longest delay, and the longest jitter, that an address can hold. */
export const MAX_DELAY_MS = 100_000;

export function macOf({ delayMs, jitterMs }: Delay): string {
  const mac = Buffer.alloc(MAC_BYTES, MARKER);
  const unitsOf = (ms: number): number => Math.round(ms * UNITS_PER_MS);
  mac.writeUIntBE(unitsOf(delayMs) * FIELD_SIZE + unitsOf(jitterMs), 1, MAC_BYTES - 1);
  return [...mac].map((byte) => byte.toString(16).padStart(2, "0")).join(":");
}

/** Gives undefined for a frame that the kernel sent on its own account, such as one of IPv6's multicasts. */
export function delayOf(frame: Buffer): Delay | undefined {
  if (frame.length < 2 * MAC_BYTES || frame[0] !== MARKER) return undefined;
  const fields = frame.readUIntBE(1, MAC_BYTES - 1);
  return {
    delayMs: Math.floor(fields / FIELD_SIZE) / UNITS_PER_MS,
    jitterMs: (fields % FIELD_SIZE) / UNITS_PER_MS,
  };
}

/** A copy of a frame that is addressed to the device which sent it. */
export const returned = (frame: Buffer): Buffer =>
  Buffer.concat([
    frame.subarray(MAC_BYTES, 2 * MAC_BYTES),
    frame.subarray(0, MAC_BYTES),
    frame.subarray(2 * MAC_BYTES),
  ]);
