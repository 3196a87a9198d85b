import { sameJson } from "#kube/meta";

/** Rows that are worked out when asked for, and only those that something has touched. */
export class Table<R> {
  readonly rows = new Map<string, R>();
  private readonly touched = new Set<string>();

  constructor(private readonly rowOf: (key: string) => R | undefined) {}

  touch(key: string | undefined): void {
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

/** Values filed under a key. */
export class Groups<V> {
  private readonly groups = new Map<string, Set<V>>();

  of(key: string): V[] {
    return [...(this.groups.get(key) ?? [])];
  }

  add(key: string | undefined, value: V): void {
    if (key !== undefined) this.groups.set(key, (this.groups.get(key) ?? new Set<V>()).add(value));
  }

  remove(key: string | undefined, value: V): void {
    const group = key === undefined ? undefined : this.groups.get(key);
    if (key !== undefined && group?.delete(value) && group.size === 0) this.groups.delete(key);
  }
}
