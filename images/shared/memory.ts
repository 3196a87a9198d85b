/// <reference lib="es2024.arraybuffer" />

const SEGMENT_BYTES = 2 ** 30;
/** Keeps every allocation reachable. Nothing reads the memory, so the garbage collector would otherwise free it. */
const kept: ResidentMemory[] = [];
Object.assign(globalThis, { kept });

/**
 * Memory that is really resident. When it shrinks, the pages go back to the system at once, with no garbage
 * collection.
 */
export class ResidentMemory {
  private readonly segments: ArrayBuffer[] = [];
  private bytes = 0;

  constructor() {
    kept.push(this);
  }

  add(bytes: number): void {
    this.resize(this.bytes + bytes);
  }

  resize(bytes: number): void {
    this.bytes = bytes;
    while (this.segments.length * SEGMENT_BYTES < bytes) {
      this.segments.push(new ArrayBuffer(0, { maxByteLength: SEGMENT_BYTES }));
    }
    this.segments.forEach((segment, index) => {
      const before = segment.byteLength;
      const after = Math.min(Math.max(Math.floor(bytes) - index * SEGMENT_BYTES, 0), SEGMENT_BYTES);
      segment.resize(after);
      if (after > before) new Uint8Array(segment, before, after - before).fill(1);
    });
  }
}
