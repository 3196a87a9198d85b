import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { setTimeout as pause } from "node:timers/promises";
import { createServer } from "node:tls";
import { makePki } from "#launcher/pki";
import { provideTool } from "#toolbox/provide";
import { kubeconfigFor } from "../../services/supervisor/host-access/kubeconfig.ts";
import { KUBERNETES_API } from "../../simulator/endpoints.ts";
import { attempt } from "./programs.ts";

/** The commands that wait for the cluster to act. Simulated time stands still during all others. */
const WAITS = /\b(delete|drain|wait|rollout status)\b(?!.*--wait=false)/;
const SIMULATED_STEP_MS = 100;
const MIN_REAL_STEP_MS = 10;

/** Lets the real kubectl reach a simulated cluster, through a port on loopback that opens at its first use. */
export class KubectlBridge {
  #opened;

  constructor(simulator) {
    this.simulator = simulator;
  }

  /** Gives `{ code, stdout, stderr }`. */
  async run(args, options) {
    const { folder, kubeconfig } = await (this.#opened ??= this.#open());
    const kubectl = await provideTool("kubectl");
    let isRunning = true;
    const result = attempt(kubectl, ["--kubeconfig", kubeconfig, ...args], {
      env: { KUBECACHEDIR: folder },
      ...options,
    }).finally(() => (isRunning = false));
    for (let steps = 0; isRunning && WAITS.test(args.join(" ")); steps++) {
      await this.simulator.clock.advance(SIMULATED_STEP_MS);
      // kubectl has waits of its own, in real time, which simulating faster would not shorten.
      await pause(Math.max(MIN_REAL_STEP_MS, steps));
    }
    return result;
  }

  async close() {
    if (!this.#opened) return;
    const { server, folder } = await this.#opened;
    server.close();
    rmSync(folder, { recursive: true });
  }

  async #open() {
    // kubectl sends its token only over TLS.
    const { serving: tls, caCertificatePem: certificatePem } = makePki();
    const server = createServer({ cert: tls.certificatePem, key: tls.keyPem, noDelay: true }, (socket) =>
      pipeline(socket, this.simulator.http.connect(), socket, () => {}),
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    const folder = mkdtempSync(join(tmpdir(), "kubedrill-test-"));
    const kubeconfig = join(folder, "kubeconfig");
    const url = `https://127.0.0.1:${server.address().port}`;
    writeFileSync(
      kubeconfig,
      kubeconfigFor({ clusterName: "simulated", url, certificatePem, token: KUBERNETES_API.token }),
    );
    return { server, folder, kubeconfig };
  }
}
