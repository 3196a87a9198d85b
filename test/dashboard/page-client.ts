import { once } from "node:events";
import { WebSocket } from "ws";
import { EMPTY, updated } from "../../services/dashboard/page-state.ts";

/** Connects to a page's process as a page does, with no browser. `state` follows the updates. */
export async function connectAsPage(url, options = {}) {
  const { host, search } = new URL(url);
  const socket = new WebSocket(`ws://${host}/socket${search}`, options);
  const calls = new Map();
  const call = (message) =>
    new Promise((resolve, reject) => {
      const id = calls.size;
      calls.set(id, { resolve, reject });
      socket.send(JSON.stringify({ id, ...message }));
    });
  const client = {
    socket,
    state: EMPTY,
    view: (view, query = {}) => call({ view, query }),
    perform: (action, deadlineMs = 2 ** 30) => call({ action, deadlineMs }),
  };
  socket.on("message", (data) => {
    const { type, id, update, value, reason } = JSON.parse(data);
    if (type === "update") client.state = updated(client.state, update);
    if (type === "answer") calls.get(id).resolve(value);
    if (type === "error") calls.get(id).reject(new Error(reason));
  });
  await once(socket, "message");
  return client;
}
