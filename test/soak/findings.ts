/** What a run has counted, and the violations that it has found, each once. */
export class Findings {
  counts = {};
  violations = [];

  constructor(say) {
    this.say = say;
  }

  count(what, amount = 1) {
    this.counts[what] = (this.counts[what] ?? 0) + amount;
  }

  add(check, problems) {
    for (const violation of problems.map((problem) => `${check}: ${problem}`)) {
      if (this.violations.includes(violation)) continue;
      this.violations.push(violation);
      this.say(`VIOLATION at ${new Date().toISOString()} ${violation}`);
    }
  }
}
