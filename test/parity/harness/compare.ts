// A transcript is a list of lines. Each line carries its own place (a step's number, an event's rank, a
// field's whole sequence), so two transcripts agree when they hold the same lines equally often.

const TIMER = /^takes ([\d.]+) s(?: \(slack (\d+) s\))?: (.*)$/;
const TOLERANCE = { seconds: 3, share: 0.15 };

export const timerLine = (what, seconds, slack) =>
  `takes ${seconds.toFixed(1)} s${slack ? ` (slack ${slack} s)` : ""}: ${what}`;

function without(lines, others) {
  const left = [...others];
  return lines.filter((line) => {
    const at = left.indexOf(line);
    if (at >= 0) left.splice(at, 1);
    return at < 0;
  });
}

/** Replaces a timer's line with the recorded one if the two durations are within the tolerance. */
function withRecordedDuration(line, recorded, durations) {
  const [, seconds, , what] = TIMER.exec(line) ?? [];
  const [recordedLine, wanted, slack = 0] =
    recorded.map((each) => TIMER.exec(each)).find((m) => m && m[3] === what) ?? [];
  if (!recordedLine) return line;
  const tolerance = Math.max(TOLERANCE.seconds, TOLERANCE.share * wanted) + Number(slack);
  return !durations || Math.abs(seconds - wanted) <= tolerance ? recordedLine : line;
}

/** Lists the lines that differ. Those that only Kubernetes gave start with "-", and those that only the other cluster gave with "+". */
export function differences(recorded, seen, { durations = true } = {}) {
  const lines = seen.map((line) => withRecordedDuration(line, recorded, durations));
  return [
    ...without(recorded, lines).map((line) => `- ${line}`),
    ...without(lines, recorded).map((line) => `+ ${line}`),
  ];
}
