// A terminal that crun makes inside the container, and whose master side it sends to a console socket.
import { once } from "node:events";
import type { Readable } from "node:stream";
import { findProgram } from "#toolbox/programs";
import { refusal } from "#transport/rpc";
import type { Terminal, TerminalSize } from "../sandbox.ts";
import { cannotOpenTerminal, startTerminalHelper } from "../terminal-helper.ts";

/** The number of the recvmsg system call, on the architectures for which terminals are built. */
const RECVMSG: Readonly<Record<string, number>> = { x64: 47, arm64: 212 };
const LISTENING_FD = 4;

// Node can receive only sockets from another process, so Perl receives the terminal and then becomes the helper. The
// packed values are a `struct iovec` and a `struct msghdr`, and the descriptor follows the 16 bytes of a `struct cmsghdr`.
const RECEIVE = String.raw`use Socket; use Fcntl;
my ($path, $recvmsg, @helper) = @ARGV;
socket(my $server, AF_UNIX, SOCK_STREAM, 0) or die "socket: $!";
bind($server, pack_sockaddr_un($path)) && listen($server, 1) or die "$path: $!";
open(my $listening, ">&=", ${LISTENING_FD}); print $listening "\n"; close $listening;
accept(my $crun, $server) or die "accept: $!";
my ($data, $control) = ("\0" x 4096, "\0" x 24);
my $vector = pack("P Q", $data, length $data);
my $message = pack("Q Q P Q P Q Q", 0, 0, $vector, 1, $control, length $control, 0);
syscall(0 + $recvmsg, fileno $crun, $message, 0) > 0 or exit 1;
my $fd = unpack("x16 l", $control) or die "crun sent no terminal";
open(my $master, "+<&=", $fd) or die "terminal: $!";
fcntl($master, F_SETFL, O_NONBLOCK); fcntl($master, F_SETFD, 0);
unlink $path;
exec @helper, $fd`;

/** Listens on `socket` for the terminal. */
export async function openConsoleSocket(socket: string, size: TerminalSize): Promise<Terminal> {
  const perl = findProgram("perl");
  if (!perl) throw refusal("a terminal in a container needs perl, which is not installed on this machine");
  const receiver = [perl, "-e", RECEIVE, "--", socket, String(RECVMSG[process.arch])];
  const { helper, reply, ...relay } = startTerminalHelper(size, [
    "setpriv",
    "--pdeathsig",
    "KILL",
    ...receiver,
  ]);
  const listening = helper.stdio[LISTENING_FD] as Readable;
  const isListening = await Promise.race([once(listening, "data").then(() => true), reply.then(() => false)]);
  if (!isListening) throw cannotOpenTerminal();
  return { ...relay, stdio: { terminal: { path: socket, size, isOpen: reply } }, closeChildEnds: () => {} };
}
