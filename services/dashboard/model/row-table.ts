import { sameJson } from "#kube/meta";

/** Rows that are computed on demand, and again only once they have been invalidated. */
export class RowTable<R> {
  readonly rows = new Map<string, R>();
  private readonly invalid = new Set<string>();

  constructor(private readonly rowOf: (key: string) => R | undefined) {}

  invalidate(key: string | undefined): void {
    if (key !== undefined) this.invalid.add(key);
  }

  /** Recomputes the invalidated rows, and gives those that changed. A row that is gone is null. */
  changes(): Record<string, R | null> | undefined {
    const changed: [string, R | null][] = [];
    for (const key of this.invalid) {
      const row = this.rowOf(key);
      if (sameJson(row, this.rows.get(key))) continue;
      if (row) this.rows.set(key, row);
      else this.rows.delete(key);
      changed.push([key, row ?? null]);
    }
    this.invalid.clear();
    return changed.length > 0 ? Object.fromEntries(changed) : undefined;
  }
}
