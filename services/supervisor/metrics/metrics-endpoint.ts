import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import { Registry } from "prom-client";
import type { ComponentDeps } from "#base/component-deps";
import { realSeconds } from "#base/time";
import { tokenMatches } from "#base/tokens";
import { ELECTED, groupOf, isRuntime } from "#protocol/names/component-names";
import { LOOPBACK_IP } from "#protocol/names/network";
import { writePrivateFile } from "#state/state-folder";
import { gauge } from "#telemetry/metrics";
import type { Components } from "../components/components.ts";
import type { SupervisedProcess } from "../components/supervised-process.ts";
import { withValidTypes, mergeExpositions, type Page } from "./exposition.ts";
import { JOBS, OWN_JOB, sourcesOf, type Source } from "./jobs.ts";
import { discoveryFileOf, jobTarget, targetsOf, type ScrapedComponents, type Target } from "./targets.ts";

/** A frozen component is left out, rather than holding up the page. */
const SCRAPE_TIMEOUT = realSeconds(3);

/**
 * Serves the components' Prometheus pages over HTTP: all of them at `/metrics`, one component's at `/metrics/NAME`,
 * one job's at `/jobs/JOB`, and each scrape target's at its own path.
 */
export class MetricsEndpoint {
  private targets: readonly Target[] = [];

  constructor(
    private readonly components: Components,
    private readonly token: string,
    private readonly deps: ComponentDeps,
  ) {}

  /** Listens, and keeps the scrape targets listed in `targetsFile`. Resolves with the page's address, credential included. */
  async listen(port: number, cluster: string, targetsFile: string): Promise<string> {
    const server = createServer((request, response) => {
      void this.answer(request).then(([code, text]) =>
        response.writeHead(code, { "content-type": Registry.PROMETHEUS_CONTENT_TYPE }).end(text),
      );
    });
    await once(server.listen(port, LOOPBACK_IP), "listening");
    const address = `${LOOPBACK_IP}:${port}`;
    let written = "";
    const publish = (): void => {
      this.targets = targetsOf(this.scraped);
      const text = discoveryFileOf(this.targets, { cluster, address, token: this.token });
      if (text !== written) writePrivateFile(targetsFile, text);
      written = text;
    };
    publish();
    this.components.onListChange(() => {
      try {
        publish();
      } catch (err) {
        this.deps.log.error({ err }, "cannot tell Prometheus that the nodes have changed");
      }
    });
    return `http://${address}/metrics?token=${this.token}`;
  }

  private get scraped(): ScrapedComponents {
    const { all, processes } = this.components;
    return {
      processes: processes.flatMap(({ name, spec }) => (spec.kind === "service" ? name : [])),
      hollowAgents: all.flatMap(({ name, spec }) => (spec.kind === "hollow" && !isRuntime(name) ? name : [])),
    };
  }

  private async answer({ url = "", headers }: IncomingMessage): Promise<[code: number, text: string]> {
    const [path = "", query] = url.split("?");
    const given = new URLSearchParams(query).get("token") ?? headers.authorization?.replace("Bearer ", "");
    if (!tokenMatches(given ?? "", this.token))
      return [401, "Use the address that `kubedrill status` shows.\n"];
    if (path === "/metrics") {
      const pages = await this.pagesOf(this.scraped.processes.flatMap(sourcesOf), true);
      return [200, mergeExpositions(pages)];
    }
    const job = JOBS.find((name) => path === `/jobs/${name}`);
    const target = job ? jobTarget(job, this.scraped) : this.targets.find((each) => each.path === path);
    if (target) return this.scrapeTarget(target);
    if (path === "/metrics/supervisor") return [200, await this.deps.metrics.metrics()];

    const component = path.startsWith("/metrics/")
      ? this.components.get(path.slice("/metrics/".length))
      : undefined;
    if (!component || component.spec.kind === "third-party")
      return [404, "No component has metrics there.\n"];
    const text = await this.scrape(component, "getMetrics");
    return text === undefined ? [503, `${component.name} does not answer.\n`] : [200, withValidTypes(text)];
  }

  private async scrapeTarget({
    path,
    labels,
    sources,
    needsOneOf,
  }: Target): Promise<[code: number, text: string]> {
    const pages = await this.pagesOf(sources, labels.job === OWN_JOB);
    const works = (name: string): boolean => {
      const component = this.components.get(name);
      // A hollow node has no page of its own.
      if (component?.spec.kind === "hollow") return component.state === "running" && !component.paused;
      return pages.some((page) => page.labels.component === name);
    };
    const isUp = pages.length > 0 && (needsOneOf?.some(works) ?? true);
    return isUp ? [200, mergeExpositions(pages)] : [503, `The components behind ${path} do not answer.\n`];
  }

  /** Scrapes the sources, and leaves out the components that do not answer. */
  private async pagesOf(sources: readonly Source[], withOwnPage: boolean): Promise<Page[]> {
    const pages = sources.map(async ({ component: name, method, labels, includes }): Promise<Page[]> => {
      const component = this.components.get(name);
      const text = component && (await this.scrape(component, method));
      return text === undefined ? [] : [{ labels, text, includes }];
    });
    if (withOwnPage) pages.push(this.ownPage().then((page) => [page]));
    return (await Promise.all(pages)).flat();
  }

  /** Returns the supervisor's own page. It says which components are up, since a dead one cannot report itself. */
  private async ownPage(): Promise<Page> {
    const { components } = this;
    const { metrics } = this.deps;
    const all = components.processes.filter(({ state }) => state !== "idle");
    const alive = await Promise.all(all.map((component) => this.isAlive(component)));
    const up = gauge(metrics, "kubedrill_component_up", "1 if a component runs and answers.", ["name"]);
    const led = gauge(metrics, "kubedrill_has_leader", "1 if a replica leads and answers.", ["name"]);
    up.reset();
    led.reset();
    for (const [index, { name }] of all.entries()) {
      up.set({ name }, Number(alive[index]));
      const group = groupOf(name);
      if (ELECTED.includes(group)) led.inc({ name: group }, Number(alive[index] && components.leads(name)));
    }
    return { labels: { component: "supervisor" }, text: await metrics.metrics() };
  }

  private async isAlive(component: SupervisedProcess): Promise<boolean> {
    if (component.state !== "running" || component.paused) return false;
    if (component.spec.kind === "third-party") return true;
    try {
      await component.client(SCRAPE_TIMEOUT).ping();
      return true;
    } catch {
      return false;
    }
  }

  private async scrape(component: SupervisedProcess, method: Source["method"]): Promise<string | undefined> {
    const client = component.client(SCRAPE_TIMEOUT);
    return client[method]().catch(() => undefined);
  }
}
