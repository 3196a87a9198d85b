import { isJsonObject } from "#kube/json";
import type { UserInfo } from "../auth/user.ts";
import type { ApiVerb, Core } from "../core/core.ts";
import type { FieldValidation, ListRequest, Target, WriteRequest } from "../core/request.ts";
import { invalidOptions } from "../errors/api-errors.ts";
import { forbidden, tooLong, unsupported, type FieldError } from "../errors/field-errors.ts";
import { APPLY_PATCH } from "../patch/patchers.ts";
import type { Exchange } from "./http-call.ts";
import type { HttpContext } from "./http-deps.ts";
import { negotiate, Presenter } from "./presentation.ts";
import { streamLogs } from "./streams/pod-logs.ts";
import { streamPorts } from "./streams/port-forward.ts";
import { proxyRequest } from "./streams/proxy.ts";
import { streamCommand } from "./streams/remote-command.ts";
import { streamWatch } from "./watch-stream.ts";

/** A request for a resource that has been authenticated and authorized. */
export interface AuthorizedRequest {
  readonly user: UserInfo;
  readonly verb: ApiVerb;
  readonly target: Target;
}

type StreamHandler = (exchange: Exchange, target: Target, core: Core, context: HttpContext) => Promise<void>;

/** Subresources that are a stream of bytes, not an object. */
const STREAMS = new Map<string, StreamHandler>([
  ["log", streamLogs],
  ["exec", streamCommand],
  ["attach", streamCommand],
  ["portforward", streamPorts],
  ["proxy", proxyRequest],
]);

const OPTIONS_KINDS: Readonly<Record<string, string>> = {
  POST: "CreateOptions",
  PUT: "UpdateOptions",
  PATCH: "PatchOptions",
  DELETE: "DeleteOptions",
};

const FIELD_VALIDATIONS: readonly FieldValidation[] = ["Ignore", "Strict", "Warn"];

const listRequest = (exchange: Exchange, target: Target): ListRequest => ({
  ...target,
  labelSelector: exchange.text("labelSelector"),
  fieldSelector: exchange.text("fieldSelector"),
  resourceVersion: exchange.text("resourceVersion"),
  resourceVersionMatch: exchange.text("resourceVersionMatch"),
  limit: exchange.integer("limit"),
  continueToken: exchange.text("continue"),
  sendInitialEvents: exchange.flag("sendInitialEvents"),
});

const MAX_MANAGER_BYTES = 128;

function* writeOptionErrors(exchange: Exchange): Generator<FieldError> {
  const [manager = "", dryRun, validation = ""] = ["fieldManager", "dryRun", "fieldValidation"].map((name) =>
    exchange.text(name),
  );
  const isOtherPatch = exchange.request.method === "PATCH" && exchange.mediaType !== APPLY_PATCH;
  if (isOtherPatch && exchange.flag("force") !== undefined) {
    yield forbidden("force", "may not be specified for non-apply patch");
  }
  if (manager.length > MAX_MANAGER_BYTES) yield tooLong("fieldManager", MAX_MANAGER_BYTES);
  if (dryRun && dryRun !== "All") yield unsupported("dryRun", [dryRun], ["All"]);
  const validations = ["", ...FIELD_VALIDATIONS];
  if (!validations.includes(validation)) yield unsupported("fieldValidation", validation, validations);
}

/** Only an apply must name its manager. Other writes go by the client's name. */
function ownershipOptions(exchange: Exchange): Pick<WriteRequest, "fieldManager" | "force"> {
  const named = exchange.text("fieldManager");
  if (exchange.mediaType === APPLY_PATCH) return { fieldManager: named, force: exchange.flag("force") };
  const client = exchange.request.headers["user-agent"]?.split("/")[0]?.slice(0, MAX_MANAGER_BYTES);
  return { fieldManager: named ?? (client || "unknown") };
}

async function writeRequest(exchange: Exchange, { user, target }: AuthorizedRequest): Promise<WriteRequest> {
  const errors = [...writeOptionErrors(exchange)];
  if (errors.length > 0) throw invalidOptions(OPTIONS_KINDS[exchange.request.method ?? ""] ?? "", ...errors);
  const { value, repeats } = await exchange.body();
  return {
    ...target,
    user,
    dryRun: exchange.text("dryRun") !== undefined,
    fieldValidation: FIELD_VALIDATIONS.find((each) => each === exchange.text("fieldValidation")),
    ...ownershipOptions(exchange),
    byUser: true,
    warn: exchange.warn,
    body: value,
    repeats,
  };
}

/** DeleteOptions may come in the query too. */
async function deleteRequest(exchange: Exchange, authorized: AuthorizedRequest): Promise<WriteRequest> {
  const request = await writeRequest(exchange, authorized);
  const inQuery = {
    gracePeriodSeconds: exchange.integer("gracePeriodSeconds"),
    orphanDependents: exchange.flag("orphanDependents"),
    propagationPolicy: exchange.text("propagationPolicy"),
  };
  const { body = {} } = request;
  return { ...request, body: isJsonObject(body) ? { ...inQuery, ...body } : body };
}

async function write(
  exchange: Exchange,
  verb: "create" | "update" | "patch" | "delete",
  authorized: AuthorizedRequest,
  { writes }: Core,
): Promise<void> {
  const { mediaType: patchType } = exchange;
  const request = await (verb === "delete" ? deleteRequest : writeRequest)(exchange, authorized);
  const { code, json } = await writes[verb](verb === "patch" ? { ...request, patchType } : request);
  exchange.send(code, json);
}

export async function serveResource(
  exchange: Exchange,
  authorized: AuthorizedRequest,
  core: Core,
  context: HttpContext,
): Promise<void> {
  const { verb, target } = authorized;
  const stream = STREAMS.get(target.subresource);
  if (stream) return stream(exchange, target, core, context);

  const { deprecation } = target.resource.custom ?? {};
  if (deprecation) exchange.warn(deprecation);
  const { reads, writes } = core;
  const { clock } = context;
  const presenter = new Presenter(target, negotiate(exchange.accept), exchange.text("includeObject"));
  switch (verb) {
    case "get": {
      const item = await reads.get({ ...target, resourceVersion: exchange.text("resourceVersion") });
      return exchange.send(200, presenter.one(item, clock.now()));
    }
    case "list":
      return exchange.sendParts(presenter.list(await reads.list(listRequest(exchange, target)), clock.now()));
    case "watch":
      return streamWatch(exchange, listRequest(exchange, target), presenter, core, context);
    case "deletecollection": {
      const request = await deleteRequest(exchange, authorized);
      const page = await reads.list(listRequest(exchange, target));
      await writes.deleteAll(request, page.items);
      return exchange.sendParts(presenter.list(page, clock.now()));
    }
    default:
      return write(exchange, verb, authorized, core);
  }
}
