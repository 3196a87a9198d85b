import { messageOf } from "#base/errors";

/** The messages that quote a socket's error or a library's, each with what it means to the user. */
const REWORDINGS: readonly (readonly [RegExp, string])[] = [
  [/cannot reach the API server|the API server gave no answer/, "the API server does not answer"],
  [/lost contact with cluster|the supervisor of cluster/, "the cluster's supervisor does not answer"],
  [/^no answer within/, "the cluster did not answer in time"],
  [/error dialing backend|dial tcp|connect E[A-Z]+/, "the node or the component that has it does not answer"],
  [
    /\bE(CONN[A-Z]+|PIPE|TIMEDOUT|(HOST|NET)UNREACH)\b|socket hang up|\baborted\b/,
    "the connection to the cluster broke",
  ],
];

/** Says why a call failed, in words that need no knowledge of sockets. */
export function plainReason(error: unknown): string {
  const message = messageOf(error);
  return REWORDINGS.find(([pattern]) => pattern.test(message))?.[1] ?? message;
}
