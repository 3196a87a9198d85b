/** A run's counts, and its violations without repeats. */
export class Findings {
  counts = {};
  violations = [];

  constructor(print) {
    this.print = print;
  }

  count(what, amount = 1) {
    this.counts[what] = (this.counts[what] ?? 0) + amount;
  }

  add(check, problems) {
    for (const violation of problems.map((problem) => `${check}: ${problem}`)) {
      if (this.violations.includes(violation)) continue;
      this.violations.push(violation);
      this.print(`VIOLATION at ${new Date().toISOString()} ${violation}`);
    }
  }
}
