import { sameJson } from "#kube/meta";

/** Rows that are worked out when asked for, and only those that something has touched. */
export class RowTable<R> {
  readonly rows = new Map<string, R>();
  private readonly touched = new Set<string>();

  constructor(private readonly rowOf: (key: string) => R | undefined) {}

  invalidate(key: string | undefined): void {
    if (key !== undefined) this.touched.add(key);
  }

  /** The rows that differ since the last call. */
  changes(): Record<string, R | null> | undefined {
    const changed: [string, R | null][] = [];
    for (const key of this.touched) {
      const row = this.rowOf(key);
      if (sameJson(row, this.rows.get(key))) continue;
      if (row) this.rows.set(key, row);
      else this.rows.delete(key);
      changed.push([key, row ?? null]);
    }
    this.touched.clear();
    return changed.length > 0 ? Object.fromEntries(changed) : undefined;
  }
}
