// Tells from /proc whether a server has started up. It reads counters and not /proc/net/tcp, for which the kernel
// walks its whole table of connections: that takes 10 ms on a large machine. Connecting would be seen by the program.
import { readdirSync, readFileSync } from "node:fs";

/** A larger container is not examined. */
const MAX_THREADS = 64;

const read = (path: string): string => readFileSync(`/proc/${path}`, "utf8");

function tcpSocketsOf(pid: number, file: "sockstat" | "sockstat6"): number {
  try {
    return Number(/^TCP6?: inuse (\d+)/m.exec(read(`${pid}/net/${file}`))?.[1] ?? 0);
  } catch {
    // The kernel has no IPv6, or the process is gone.
    return 0;
  }
}

/** Whether a network has never had a TCP connection. Each of its TCP sockets in use is then a listener. */
function hasHadNoConnection(snmp: string): boolean {
  const [names = [], values = []] = (snmp.match(/^Tcp:.*/gm) ?? []).map((line) => line.split(" "));
  return ["ActiveOpens", "PassiveOpens"].every((name) => values[names.indexOf(name)] === "0");
}

/** Whether every thread of a process and of its descendants waits for an event, and none for the CPU or the disk. */
function isAsleep(root: number): boolean {
  const pids = [String(root)];
  let threads = 0;
  for (const pid of pids) {
    for (const thread of readdirSync(`/proc/${pid}/task`)) {
      const stat = read(`${pid}/task/${thread}/stat`);
      if (++threads > MAX_THREADS || stat[stat.lastIndexOf(")") + 2] !== "S") return false;
      pids.push(...(read(`${pid}/task/${thread}/children`).match(/\d+/g) ?? []));
    }
  }
  return true;
}

/**
 * Whether a program listens on at least `ports` TCP ports, and has nothing else to do. No other program may be in its
 * network. A server that binds its port and then fails, as nginx does on its PID file, is never asleep in between.
 */
export function isListeningAndIdle(pid: number, ports: number): boolean {
  if (tcpSocketsOf(pid, "sockstat") + tcpSocketsOf(pid, "sockstat6") < ports) return false;
  try {
    // A child that ends during one pass can be missed, along with the parent that it wakes.
    return isAsleep(pid) && hasHadNoConnection(read(`${pid}/net/snmp`)) && isAsleep(pid);
  } catch {
    // A process has just ended.
    return false;
  }
}
