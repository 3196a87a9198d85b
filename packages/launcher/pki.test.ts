import { once } from "node:events";
import { connect, createServer } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { makePki } from "./pki.ts";

const { caCertificatePem, serving, frontProxy } = makePki();

/** Connects as the front proxy, and gives the client's name as the server saw it. */
async function handshake(servername, ca = caCertificatePem) {
  const options = {
    cert: serving.certificatePem,
    key: serving.keyPem,
    ca: frontProxy.certificatePem,
    requestCert: true,
  };
  const server = createServer(options, (socket) => socket.end(socket.getPeerCertificate().subject.CN));
  onTestFinished(() => server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  const client = connect({
    host: "127.0.0.1",
    port,
    servername,
    ca,
    cert: frontProxy.certificatePem,
    key: frontProxy.keyPem,
  });
  return String(await once(client, "data"));
}

test.each([undefined, "kubernetes", "kubernetes.default.svc.cluster.local"])(
  "both ends verify, for the name %s",
  async (name) => {
    expect(await handshake(name)).toBe("front-proxy-client");
  },
);

test("another name, or another cluster's CA, is refused", async () => {
  await expect(handshake("web.default.svc")).rejects.toThrow("altnames");
  await expect(handshake("kubernetes", makePki().caCertificatePem)).rejects.toThrow("unable to verify");
});
