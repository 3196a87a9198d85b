export type BusListener = (payload: Uint8Array) => void;

/** Publish and subscribe, with no promise of delivery: NATS between processes, or memory in the simulator. */
export interface Bus {
  readonly maxPayloadBytes: number;
  publish(subject: string, payload: Uint8Array): void;
  /** Returns the function that ends the subscription. The subject may hold NATS wildcards. */
  subscribe(subject: string, listener: BusListener): () => void;
  close(): Promise<void>;
}
