import type { Entry } from "./entry.ts";
import type { ObjectAddress } from "./keys.ts";

/** A condition of a write: some other object must be unchanged when the write reaches the store. */
export interface Guard extends ObjectAddress {
  readonly revision: number;
}

/** The state that one decision about a write rests on, and the names that it has reserved. */
export class WriteAttempt {
  readonly guards: Guard[] = [];
  private readonly ownClaims: string[] = [];

  /** `current` is the stored object, if any. `allClaims` is shared by all the writes in flight. */
  constructor(
    readonly current: Entry | undefined,
    private readonly allClaims: Set<string>,
  ) {}

  /** Reserves a name until `releaseClaims`. Returns false if another write holds it. */
  claim(name: string): boolean {
    if (this.allClaims.has(name)) return this.ownClaims.includes(name);
    this.allClaims.add(name);
    this.ownClaims.push(name);
    return true;
  }

  releaseClaims(): void {
    for (const name of this.ownClaims) this.allClaims.delete(name);
    this.ownClaims.length = 0;
  }
}
