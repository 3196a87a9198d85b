import type { Logger } from "pino";
import type { RawData, WebSocket } from "ws";
import { z } from "zod";
import { TimeoutError } from "#base/clock";
import { UserError } from "#base/errors";
import { isExpected } from "#kube/api-error";
import { parseAction, type Actions } from "../actions.ts";
import { plainReason } from "../plain-reason.ts";
import type { ServerMessage } from "../protocol.ts";
import type { ViewHandlers } from "../views.ts";
import type { UpdateStream } from "./update-stream.ts";

const UNSUPPORTED_DATA = 1003;

const MESSAGE = z.union([
  z.object({ id: z.number(), view: z.string(), query: z.record(z.string(), z.string()) }),
  z.object({ id: z.number(), action: z.unknown(), deadlineMs: z.number() }),
]);

type Message = z.infer<typeof MESSAGE>;

export interface PageSocketDeps {
  readonly stream: UpdateStream;
  readonly views: ViewHandlers;
  readonly actions: Pick<Actions, "admit" | "perform">;
  readonly log: Logger;
}

function messageIn(data: RawData): Message | undefined {
  try {
    return MESSAGE.parse(JSON.parse((data as Buffer).toString()));
  } catch {
    return undefined;
  }
}

/** Keeps a page up to date, and answers its requests for views and actions. */
export function servePage(socket: WebSocket, { stream, views, actions, log }: PageSocketDeps): void {
  const send = (message: ServerMessage): void => socket.send(JSON.stringify(message));

  async function answerTo(message: Message): Promise<unknown> {
    if ("view" in message) {
      const view = Object.entries(views).find(([name]) => name === message.view)?.[1];
      if (!view) throw new UserError("there is no such view");
      return view(message.query);
    }
    const action = parseAction(message.action);
    await actions.admit(action, message.deadlineMs);
    send({ type: "started", id: message.id });
    return actions.perform(action);
  }

  function reasonFor(err: unknown): string {
    if (isExpected(err) || err instanceof TimeoutError) return plainReason(err);
    log.error({ err }, "could not answer a page");
    return "something went wrong in kubedrill; see `kubedrill logs dashboard`";
  }

  // The socket closes after any error.
  socket.on("error", () => {});
  if (!stream.addPage(socket)) return;
  socket.on("message", (data) => {
    const message = messageIn(data);
    if (!message) return socket.close(UNSUPPORTED_DATA);
    const { id } = message;
    answerTo(message).then(
      (value) => send({ type: "answer", id, value }),
      (error: unknown) => send({ type: "error", id, reason: reasonFor(error) }),
    );
  });
}
