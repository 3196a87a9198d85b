// Serves the paths that name no resource: health, version, metrics, discovery, OpenAPI and the aggregated groups.
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { KUBERNETES_VERSION } from "#protocol/settings/cluster-config";
import type { Core } from "../core/core.ts";
import { toJson } from "../core/request.ts";
import { noSuchPath } from "../errors/api-errors.ts";
import { openIdDocument } from "../service-accounts/discovery.ts";
import type { ServiceAccountTokens } from "../service-accounts/tokens.ts";
import { acceptsAggregated, AGGREGATED_TYPE, aggregatedDiscovery, legacyDiscovery } from "./discovery.ts";
import { openApiDocuments } from "./openapi.ts";
import { openApiV2 } from "./openapi-v2.ts";
import { asProtobuf } from "./openapi-v2-protobuf.ts";
import { negotiate } from "./presentation.ts";
import type { RestCall } from "./rest-call.ts";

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

export class NonResourceHandler {
  /**
   * The OpenAPI documents, cached by the registry's array of resources, which is replaced when a definition changes.
   */
  private readonly openApi = new WeakMap<object, Map<string, Buffer>>();
  private readonly openApiV2 = new WeakMap<object, { json?: Buffer; protobuf?: Buffer }>();

  constructor(
    private readonly core: Core,
    private readonly tokens: ServiceAccountTokens,
    private readonly deps: ComponentDeps,
  ) {}

  async serve(call: RestCall): Promise<void> {
    const { path } = call;
    const { metrics } = this.deps;
    const { aggregator } = this.core;
    if (aggregator.serves(path)) return call.send(200, toJson(await aggregator.get(path, call.query)));
    const openId = openIdDocument(path, this.tokens);
    if (openId) return call.send(200, toJson(openId.content), openId.mediaType);
    switch (path) {
      case "/livez":
        return call.send(200, "ok", TEXT_TYPE);
      case "/healthz":
      case "/readyz":
        return this.core.cache.refresh().then(
          () => call.send(200, "ok", TEXT_TYPE),
          (error: unknown) => call.send(500, `[-]etcd failed: ${messageOf(error)}\n`, TEXT_TYPE),
        );
      case "/version":
        return call.send(200, toJson(versionInfo()));
      case "/metrics":
        return call.send(200, await metrics.metrics(), metrics.contentType);
      case "/openapi/v2":
        return this.serveOpenApiV2(call);
      default:
        return this.describeApi(call);
    }
  }

  private serveOpenApiV2(call: RestCall): void {
    const { resources } = this.core.registry;
    // Clients ask for the protobuf type with an `@` before its version, or with a dot.
    const wantsProtobuf = call.accept.replace("@", ".").includes(OPENAPI_V2_PROTOBUF);
    if (!wantsProtobuf) negotiate(call.accept);
    const forms = this.openApiV2.get(resources) ?? {};
    this.openApiV2.set(resources, forms);
    if (wantsProtobuf) {
      forms.protobuf ??= asProtobuf(openApiV2(resources));
      call.send(200, forms.protobuf, OPENAPI_V2_PROTOBUF);
    } else {
      forms.json ??= toJson(openApiV2(resources));
      call.send(200, forms.json);
    }
  }

  private describeApi(call: RestCall): void {
    const { path, accept } = call;
    const { resources } = this.core.registry;
    const remoteApis = this.core.remoteApis.all;
    const served = {
      resources: resources.filter(
        (each) => !remoteApis.some(({ apiVersion }) => apiVersion === each.apiVersion),
      ),
      aggregatedGroups: this.core.aggregator.groups,
      remoteApis,
    };
    if ((path === "/api" || path === "/apis") && acceptsAggregated(accept)) {
      return call.send(200, toJson(aggregatedDiscovery(path, served)), AGGREGATED_TYPE);
    }
    const legacy = legacyDiscovery(path, served);
    if (legacy) return call.send(200, toJson(legacy));

    if (!path.startsWith("/openapi/")) throw noSuchPath();
    if (!this.openApi.has(resources)) this.openApi.set(resources, openApiDocuments(resources));
    const document = this.openApi.get(resources)?.get(path);
    if (!document) throw noSuchPath();
    call.send(200, document);
  }
}
