// Checks that a component exits only because of a fault.

/** `deaths` are `{ process, death }` from the supervisor's log. A leader that loses its Lease exits with 1. */
export function unexpectedExits(deaths) {
  const isExplained = ({ process, death }) =>
    /^(killed by SIGKILL|exit code 137)\b/.test(death) ||
    (/^(controllers|scheduler|hpa)\//.test(process) && /^exit code 1$/.test(death));
  return deaths
    .filter((entry) => !isExplained(entry))
    .map(({ process, death }) => `${process} died: ${death}`);
}
