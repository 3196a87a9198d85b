// Upstream: pkg/controller/job/indexed_job_utils.go.
import { sum } from "#base/collections";

type Span = readonly [first: number, last: number];

/** Completion indexes, which a Job's status writes as `1,3-5`. Kept as spans, since there may be millions. */
export class IndexSet {
  /** The spans in order, with a gap between any two. */
  private readonly spans: Span[] = [];

  private constructor(spans: readonly Span[]) {
    for (const [first, last] of spans.toSorted((a, b) => a[0] - b[0])) {
      const previous = this.spans.at(-1);
      if (!previous || first > previous[1] + 1) this.spans.push([first, last]);
      else this.spans[this.spans.length - 1] = [previous[0], Math.max(previous[1], last)];
    }
  }

  /** Parses the text of a status, leaving out malformed parts and indexes from `limit` up. */
  static parse(text: string | undefined, limit: number): IndexSet {
    const spans = (text ?? "").split(",").flatMap((part): Span[] => {
      const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(part) ?? [];
      const span = [Number(first), Math.min(Number(last), limit - 1)] as const;
      return span[0] <= span[1] ? [span] : [];
    });
    return new IndexSet(spans);
  }

  get size(): number {
    return sum(this.spans, ([first, last]) => last - first + 1);
  }

  with(indexes: readonly number[]): IndexSet {
    return this.union(new IndexSet(indexes.map((index) => [index, index])));
  }

  union(other: IndexSet): IndexSet {
    return new IndexSet([...this.spans, ...other.spans]);
  }

  has(index: number): boolean {
    return this.spans.some(([first, last]) => first <= index && index <= last);
  }

  /** The indexes below `limit` that are not in the set, lowest first. */
  *gaps(limit: number): Generator<number> {
    let next = 0;
    for (const [first, last] of [...this.spans, [limit, limit] as const]) {
      while (next < Math.min(first, limit)) yield next++;
      next = last + 1;
    }
  }

  toString(): string {
    return this.spans
      .map(([first, last]) => {
        if (first === last) return String(first);
        return last === first + 1 ? `${first},${last}` : `${first}-${last}`;
      })
      .join(",");
  }
}
