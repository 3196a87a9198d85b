// Tells a port that does not take the kind of request that was tried from one that fails it.
import { sum } from "#base/collections";
import { failuresByCause, type SecondResult } from "#load/results";
import type { RecordedLoad } from "#record/record";

/** The statuses by which a working gRPC server turns a call down, as an HTTP server does with a 4xx. */
export const GRPC_REFUSALS = [
  ...["UNIMPLEMENTED", "UNAUTHENTICATED", "PERMISSION_DENIED", "NOT_FOUND", "INVALID_ARGUMENT"],
  "FAILED_PRECONDITION",
];
/** The causes that a server of another protocol gives. */
const OTHER_PROTOCOL = ["not-http", "not-grpc", "reset", "handshake", "stream-reset", "goaway", "closed"];
const NO_REPLY = {
  http: "no HTTP reply",
  h2: "no HTTP/2 reply",
  grpc: "no gRPC reply",
  tcp: "it closes each connection at once",
};

export interface Refusal {
  readonly text: string;
  /** Whether the port did answer in the protocol that was tried. */
  readonly isAnswer: boolean;
}

/** Describes how the app refuses every request of those seconds, if it does. */
export function refusalIn(load: RecordedLoad, seconds: readonly SecondResult[]): Refusal | undefined {
  if (seconds.some(({ sent, failed }) => failed < sent)) return undefined;
  const causes = Object.keys(failuresByCause(seconds));
  const statuses = Object.keys(load.responsesByStatus ?? {});
  if (
    causes.join() === "status" &&
    statuses.every((status) => status.startsWith("4") || GRPC_REFUSALS.includes(status))
  )
    return { text: `status ${statuses.join(" and ")}`, isAnswer: true };
  if (!causes.every((cause) => OTHER_PROTOCOL.includes(cause))) return undefined;
  const handshake = load.detailByCause?.handshake;
  return { text: handshake ? `TLS fails: ${handshake}` : NO_REPLY[load.protocol ?? "http"], isAnswer: false };
}

const countOf = ({ responsesByStatus = {} }: RecordedLoad, statuses: RegExp): number =>
  sum(Object.entries(responsesByStatus), ([status, count]) => (statuses.test(status) ? count : 0));

export const isOnlyRedirected = (load: RecordedLoad): boolean =>
  countOf(load, /^3/) > 0 && countOf(load, /^2/) === 0;

/** Whether a load was redirected by something in front of these pods, as far as its counts for each pod show. */
export function isRedirectedBefore(pods: readonly { readonly name: string }[], load: RecordedLoad): boolean {
  const served = sum(load.pods, ({ pod, requests }) =>
    pods.some(({ name }) => name === pod) ? requests : 0,
  );
  return countOf(load, /^3/) > 0 && served < countOf(load, /^[23]/);
}
