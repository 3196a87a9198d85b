// Checks that the faults on traffic stay in force while nodes and pods come and go.

/** `entries` are those of the supervisor's log. */
export const lapsedFaults = (entries) =>
  entries
    .filter(({ msg }) => /faults on traffic are not in force|a delay line died|cannot end a fault/.test(msg))
    .map(({ msg, cause, err }) => `${msg}: ${cause ?? err?.message}`);
