// The built-in http-echo image, which answers every request with the same text.
import { UserError } from "#base/errors";
import { Flags } from "../shared/flags.ts";
import { pathOf, reply, serveHttp } from "../shared/listen.ts";
import { exitAsGoDoes, log, onStopSignal, run } from "../shared/process.ts";

function portOf(address: string): number | undefined {
  const port = Number(/^(?:0\.0\.0\.0|\[::\])?:(\d+)$/.exec(address)?.[1]);
  return port >= 1 && port <= 65_535 ? port : undefined;
}

run("http-echo", async (args) => {
  const flags = new Flags(args, { text: process.env.ECHO_TEXT ?? "", listen: ":5678", "status-code": "200" });
  const text = flags.text("text");
  if (text === "") throw new UserError("Missing -text option!");
  const status = flags.integer("status-code", 200, 599);
  const port = flags.read("listen", "a port on every address, such as :5678", portOf);

  onStopSignal(exitAsGoDoes);
  await serveHttp(port, ({ method, url }, response) => {
    if (pathOf(url) === "/health") return reply(response, 200, '{"status":"ok"}\n');
    reply(response, status, `${text}\n`);
    log(`${method} ${url} ${status}`);
  });
  log(`kubedrill's http-echo is listening on ${port}`);
});
