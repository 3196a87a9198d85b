import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { Registry } from "prom-client";
import { LOOPBACK_IP } from "#cluster/network";
import type { Surroundings } from "#kit/component";
import { newToken, tokenMatches } from "#kit/credentials";
import { gauge } from "#kit/metrics";
import { workloadSeconds } from "#kit/time";
import type { Components } from "../components.ts";
import type { SupervisedProcess } from "../processes/supervised-process.ts";
import { mergeExpositions } from "./exposition.ts";

/** A frozen component is left out, rather than holding up the page. */
const SCRAPE_LIMIT = workloadSeconds(3);

/** Serves every component's metrics at `/metrics`, and one's alone at `/metrics/NAME`. */
export class MetricsServer {
  private readonly token = newToken();

  constructor(
    private readonly components: Components,
    private readonly surroundings: Surroundings,
  ) {}

  /** Resolves with the page's address, credential included. */
  async listen(): Promise<string> {
    const server = createServer((request, response) => {
      void this.answer(request).then(([code, text]) =>
        response.writeHead(code, { "content-type": Registry.PROMETHEUS_CONTENT_TYPE }).end(text),
      );
    });
    await once(server.listen(0, LOOPBACK_IP), "listening");
    return `http://${LOOPBACK_IP}:${(server.address() as AddressInfo).port}/metrics?token=${this.token}`;
  }

  private async answer({ url = "", headers }: IncomingMessage): Promise<[code: number, text: string]> {
    const [path = "", query] = url.split("?");
    const given = new URLSearchParams(query).get("token") ?? headers.authorization?.replace("Bearer ", "");
    if (!tokenMatches(given ?? "", this.token))
      return [401, "Use the address that `kubedrill status` shows.\n"];
    if (path === "/metrics") return [200, await this.wholePage()];
    if (path === "/metrics/supervisor") return [200, await this.surroundings.metrics.metrics()];

    const component = path.startsWith("/metrics/") ? this.components.get(path.slice(9)) : undefined;
    if (!component?.spec.launch) return [404, "No component has metrics there.\n"];
    const text = await this.scrape(component);
    return text === undefined ? [503, `${component.name} does not answer.\n`] : [200, text];
  }

  private async wholePage(): Promise<string> {
    const { metrics } = this.surroundings;
    const up = gauge(metrics, "kubedrill_component_up", "1 if a component runs and answers.", ["name"]);
    const { all } = this.components;
    const texts = await Promise.all(all.map((component) => this.scrape(component)));
    up.reset();
    const pages = new Map<string, string>();
    for (const [index, { name, state }] of all.entries()) {
      const text = texts[index];
      up.set({ name }, Number(state === "running" && text !== undefined));
      pages.set(name, text ?? "");
    }
    return mergeExpositions(pages.set("supervisor", await metrics.metrics()));
  }

  private async scrape(component: SupervisedProcess): Promise<string | undefined> {
    if (!component.spec.launch) return "";
    return component.ask("metrics", null, SCRAPE_LIMIT).catch(() => undefined);
  }
}
