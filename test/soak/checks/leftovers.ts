// Checks that a cluster that has ended leaves no process, mount or socket.

/**
 * `held` is what the cluster had: `{ home, processes, sockets }`, the sockets as inodes. `host` is what the
 * machine has now: its `processes`, its listening `sockets`, and its `mounts`.
 */
export function leftovers(held, host) {
  const isOurs = ({ pid, startTime }) =>
    held.processes.some((own) => own.pid === pid && own.startTime === startTime);
  return [
    ...host.processes.filter(isOurs).map(({ pid, program }) => `process ${pid} (${program}) is left`),
    ...host.sockets.filter((inode) => held.sockets.includes(inode)).map((inode) => `socket ${inode} is left`),
    ...host.mounts.filter((mount) => mount.includes(held.home)).map((mount) => `a mount is left: ${mount}`),
  ];
}
