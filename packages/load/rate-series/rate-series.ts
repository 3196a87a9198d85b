// A rate series: a CSV file of times and rates of requests, as a spreadsheet or a dashboard exports it.
import { formatMs } from "#base/amounts";
import { plural } from "#base/words";
import { readTextFile } from "#input/text-file";
import type { RatePoint } from "../shape.ts";
import { readRates } from "./rates.ts";
import { SeriesFile, type Cell } from "./series-file.ts";
import { readTable } from "./table.ts";
import { intervalMsOf, readTimes } from "./times.ts";

export interface RateSeries {
  /** The rate curve. Times count from the first point. */
  readonly points: RatePoint[];
  /** A remark for each gap and each assumption, with its line. */
  readonly remarks: readonly string[];
}

/** A row's time and rate, located by the cell that has the time. */
interface Sample extends Cell {
  readonly atMs: number;
  readonly ratePerSecond?: number;
}

function effectOfGap(before: Sample | undefined, after: Sample | undefined): string {
  if (!before) return `the load begins at ${after?.text}`;
  if (!after) return `the load ends at ${before.text}`;
  return `the rate runs straight from ${before.text} to ${after.text}`;
}

/** Adds a remark for each gap: a run of rows with no rate or, where rows come at an interval, a period with no rows. */
function remarkOnGaps(
  samples: readonly Sample[],
  intervalMs: number | undefined,
  seriesFile: SeriesFile,
): void {
  let before: Sample | undefined;
  let empty: Sample[] = [];
  for (const sample of [...samples, undefined]) {
    if (sample && sample.ratePerSecond === undefined) {
      empty.push(sample);
      continue;
    }
    const effect = effectOfGap(before, sample);
    const apartMs = before && sample ? sample.atMs - before.atMs : 0;
    if (empty[0]) seriesFile.remark(empty[0], `no rate in ${plural(empty.length, "row")}, so ${effect}`);
    else if (intervalMs !== undefined && apartMs > intervalMs)
      seriesFile.remark(
        sample,
        `no row for ${formatMs(apartMs)}, though most are ${formatMs(intervalMs)} apart, so ${effect}`,
      );
    before = sample;
    empty = [];
  }
}

export function parseRateSeries(text: string, file: string): RateSeries {
  const seriesFile = new SeriesFile(file);
  const table = readTable(text, seriesFile);
  const times = readTimes(table.times, seriesFile);
  const rates = readRates(table, times, seriesFile);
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
    throw seriesFile.refusal(undefined, "it needs rates at two times or more, and the other rows are gaps");
  if (points.every(({ ratePerSecond }) => ratePerSecond === 0))
    throw seriesFile.refusal(undefined, "every rate is 0");
  remarkOnGaps(samples, times.areAbsolute ? intervalMsOf(times) : undefined, seriesFile);
  return { points, remarks: seriesFile.remarks };
}

export const readRateSeries = (path: string): RateSeries => parseRateSeries(readTextFile(path), path);
