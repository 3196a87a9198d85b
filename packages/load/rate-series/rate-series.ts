// A rate series: a CSV file of times and rates of requests, as a spreadsheet or a dashboard exports it.
import { formatMs } from "#base/amounts";
import { plural } from "#base/words";
import { readTextFile } from "#input/text-file";
import type { RatePoint } from "../shape.ts";
import { readRates } from "./rates.ts";
import { Source, type Cell } from "./source.ts";
import { readTable } from "./table.ts";
import { intervalMsOf, readTimes } from "./times.ts";

export interface RateSeries {
  /** The rate runs straight from each to the next, and times count from the first. */
  readonly points: RatePoint[];
  /** Each gap, and all that was assumed, with its line. */
  readonly remarks: readonly string[];
}

/** A row, by the cell that has its time. */
interface Sample extends Cell {
  readonly atMs: number;
  readonly ratePerSecond?: number;
}

/** A gap is a run of rows with no rate, or, where rows come at an interval, a stretch with no rows. */
function remarkOnGaps(samples: readonly Sample[], intervalMs: number | undefined, source: Source): void {
  let before: Sample | undefined;
  let empty: Sample[] = [];
  for (const sample of [...samples, undefined]) {
    if (sample && sample.ratePerSecond === undefined) {
      empty.push(sample);
      continue;
    }
    const effect = !before
      ? `the load begins at ${sample?.text}`
      : sample
        ? `the rate runs straight from ${before.text} to ${sample.text}`
        : `the load ends at ${before.text}`;
    const apartMs = before && sample ? sample.atMs - before.atMs : 0;
    if (empty[0]) source.remark(empty[0], `no rate in ${plural(empty.length, "row")}, so ${effect}`);
    else if (intervalMs !== undefined && apartMs > intervalMs)
      source.remark(
        sample,
        `no row for ${formatMs(apartMs)}, though most are ${formatMs(intervalMs)} apart, so ${effect}`,
      );
    [before, empty] = [sample, []];
  }
}

export function parseRateSeries(text: string, file: string): RateSeries {
  const source = new Source(file);
  const table = readTable(text, source);
  const times = readTimes(table.times, source);
  const rates = readRates(table, times, source);
  const samples = table.times.cells.map((cell, at): Sample => ({
    ...cell,
    atMs: times.offsetsMs[at] ?? 0,
    ratePerSecond: rates[at],
  }));
  if (times.isNewestFirst) samples.reverse();
  const startMs = samples.find(({ ratePerSecond }) => ratePerSecond !== undefined)?.atMs ?? 0;
  const points = samples.flatMap(({ atMs, ratePerSecond }) =>
    ratePerSecond === undefined ? [] : [{ atMs: atMs - startMs, ratePerSecond }],
  );
  if (!points.at(-1)?.atMs)
    throw source.refusal(undefined, "it needs rates at two times or more, and the other rows are gaps");
  if (points.every(({ ratePerSecond }) => ratePerSecond === 0))
    throw source.refusal(undefined, "every rate is 0");
  remarkOnGaps(samples, times.areAbsolute ? intervalMsOf(times) : undefined, source);
  return { points, remarks: source.remarks };
}

export const readRateSeries = (path: string): RateSeries => parseRateSeries(readTextFile(path), path);
