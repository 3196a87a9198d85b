export type BusListener = (payload: Uint8Array) => void;

/** Publish and subscribe, with no promise of delivery: NATS between processes, or memory in the simulator. */
export interface Bus {
  readonly maxPayloadBytes: number;
  publish(subject: string, payload: Uint8Array): void;
  /** Subscribes to a subject, which may hold NATS wildcards. Returns the function that ends the subscription. */
  subscribe(subject: string, listener: BusListener): () => void;
  close(): Promise<void>;
}
