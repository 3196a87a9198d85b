import { once } from "node:events";
import { connect, createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { PortForward } from "./port-forward.ts";

test("a forward whose port was taken opens once the port is free", async () => {
  const otherProgram = createServer().listen(0, "127.0.0.1");
  await once(otherProgram, "listening");
  const { port } = otherProgram.address();
  const forward = new PortForward(port, { host: "inside", port: 2379 }, (socket, target) =>
    socket.end(target.host),
  );
  onTestFinished(() => forward.close());
  await expect(forward.open()).rejects.toMatchObject({ code: "EADDRINUSE" });

  await once(otherProgram.close(), "close");
  await forward.open();
  expect((await connect(port, "127.0.0.1").toArray()).join()).toBe("inside");
});
