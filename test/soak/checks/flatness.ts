// Checks that memory, descriptors and disk stay flat. The first third of a run is warm-up. The median of the last third
// may exceed that of the middle third by a tenth, or by the unit's noise if that is more.

const MIN_SAMPLES = 9;
const TOLERANCE = 0.1;
const NOISE = { memory: 4, descriptors: 4, disk: 0.5 };

function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** A sample maps series such as "memory api-server" to MiB or a count. Returns no trends for too few samples. */
export function trendsOf(samples) {
  if (samples.length < MIN_SAMPLES) return [];
  const third = Math.floor(samples.length / 3);
  const thirds = [samples.slice(-2 * third, -third), samples.slice(-third)];
  return Object.keys(samples.at(-1))
    .filter((series) => thirds.flat().every((sample) => series in sample))
    .map((series) => {
      const [middle, last] = thirds.map((part) => median(part.map((sample) => sample[series])));
      const allowed = Math.max(middle * TOLERANCE, NOISE[series.split(" ")[0]]);
      return { series, middle, last, flat: last - middle <= allowed };
    });
}
