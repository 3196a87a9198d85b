import type { CheckedRequest } from "#faults/request";
import type { Selection } from "./effects/effect.ts";

const keysOf = (verb: string, { nodes, processes }: Selection): string[] => [
  ...nodes.map(({ name }) => `${verb} node/${name}`),
  ...processes.map(({ name }) => `${verb} ${name}`),
];

/** Remembers which request caused each fault on each node and process. Only that request's timer may end it. */
export class ActiveFaults {
  private readonly causes = new Map<string, CheckedRequest>();

  add(request: CheckedRequest, selection: Selection): void {
    for (const key of keysOf(request.verb, selection)) this.causes.set(key, request);
  }

  remove(verbs: readonly string[], selection: Selection): void {
    for (const key of verbs.flatMap((verb) => keysOf(verb, selection))) this.causes.delete(key);
  }

  /** The requests that are still in force somewhere. */
  requests(): CheckedRequest[] {
    return [...new Set(this.causes.values())];
  }

  /** Narrows a selection to the nodes and processes on which the request is still in force. */
  causedBy(request: CheckedRequest, { nodes, processes }: Selection): Selection {
    const isCause = (name: string): boolean => this.causes.get(`${request.verb} ${name}`) === request;
    return {
      nodes: nodes.filter(({ name }) => isCause(`node/${name}`)),
      processes: processes.filter(({ name }) => isCause(name)),
    };
  }
}
