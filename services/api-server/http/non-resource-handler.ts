// The paths that describe the server itself.
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { KUBERNETES_VERSION } from "#protocol/settings/cluster-config";
import type { Core } from "../core/core.ts";
import { toJson } from "../core/request.ts";
import { noSuchPath } from "../errors/api-errors.ts";
import { acceptsAggregated, AGGREGATED_TYPE, aggregatedDiscovery, legacyDiscovery } from "./discovery.ts";
import type { Exchange } from "./http-call.ts";
import { openApiDocuments } from "./openapi.ts";
import { openApiV2 } from "./openapi-v2.ts";
import { asProtobuf } from "./openapi-v2-protobuf.ts";
import { negotiate } from "./presentation.ts";

const TEXT_TYPE = "text/plain; charset=utf-8";
const OPENAPI_V2_PROTOBUF = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf";

function versionInfo(): unknown {
  const [major, minor] = KUBERNETES_VERSION.slice(1).split(".");
  const platform = `${process.platform}/${process.arch === "x64" ? "amd64" : process.arch}`;
  const unknown = { gitCommit: "", gitTreeState: "", buildDate: "", goVersion: "" };
  return {
    major,
    minor,
    gitVersion: `${KUBERNETES_VERSION}+kubedrill`,
    ...unknown,
    compiler: "node",
    platform,
  };
}

export class ServerPages {
  /** By the registry's list of resources, which a definition replaces. */
  private readonly openApi = new WeakMap<object, Map<string, Buffer>>();
  private readonly openApiV2 = new WeakMap<object, { json?: Buffer; protobuf?: Buffer }>();

  constructor(
    private readonly core: Core,
    private readonly deps: ComponentDeps,
  ) {}

  async serve(exchange: Exchange): Promise<void> {
    const { path } = exchange;
    const { metrics } = this.deps;
    const { aggregator } = this.core;
    if (aggregator.serves(path))
      return exchange.send(200, toJson(await aggregator.get(path, exchange.query)));
    switch (path) {
      case "/livez":
        return exchange.send(200, "ok", TEXT_TYPE);
      case "/healthz":
      case "/readyz":
        return this.core.cache.refresh().then(
          () => exchange.send(200, "ok", TEXT_TYPE),
          (error: unknown) => exchange.send(500, `[-]etcd failed: ${messageOf(error)}\n`, TEXT_TYPE),
        );
      case "/version":
        return exchange.send(200, toJson(versionInfo()));
      case "/metrics":
        return exchange.send(200, await metrics.metrics(), metrics.contentType);
      case "/openapi/v2":
        return this.serveOpenApiV2(exchange);
      default:
        return this.describeApi(exchange);
    }
  }

  private serveOpenApiV2(exchange: Exchange): void {
    const { resources } = this.core.registry;
    // Clients ask for the protobuf type with an `@` before its version, or with a dot.
    const wantsProtobuf = exchange.accept.replace("@", ".").includes(OPENAPI_V2_PROTOBUF);
    if (!wantsProtobuf) negotiate(exchange.accept);
    const forms = this.openApiV2.get(resources) ?? {};
    this.openApiV2.set(resources, forms);
    if (wantsProtobuf)
      exchange.send(200, (forms.protobuf ??= asProtobuf(openApiV2(resources))), OPENAPI_V2_PROTOBUF);
    else exchange.send(200, (forms.json ??= toJson(openApiV2(resources))));
  }

  private describeApi(exchange: Exchange): void {
    const { path, accept } = exchange;
    const { resources } = this.core.registry;
    const served = { resources, aggregatedGroups: this.core.aggregator.groups };
    if ((path === "/api" || path === "/apis") && acceptsAggregated(accept)) {
      return exchange.send(200, toJson(aggregatedDiscovery(path, served)), AGGREGATED_TYPE);
    }
    const legacy = legacyDiscovery(path, served);
    if (legacy) return exchange.send(200, toJson(legacy));

    if (!path.startsWith("/openapi/")) throw noSuchPath();
    if (!this.openApi.has(resources)) this.openApi.set(resources, openApiDocuments(resources));
    const document = this.openApi.get(resources)?.get(path);
    if (!document) throw noSuchPath();
    exchange.send(200, document);
  }
}
