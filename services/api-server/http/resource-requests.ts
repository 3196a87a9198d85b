import { isJsonObject } from "#kube/json";
import type { UserInfo } from "../auth/user.ts";
import type { ApiVerb, Core } from "../core/core.ts";
import type { FieldValidation, ListPage, ListRequest, Target, WriteRequest } from "../core/request.ts";
import { itemAt, itemsAt } from "../core/views.ts";
import { invalidOptions } from "../errors/api-errors.ts";
import { forbidden, tooLong, unsupported, type FieldError } from "../errors/field-errors.ts";
import { APPLY_PATCH } from "../patch/patchers.ts";
import type { HttpDeps } from "./http-deps.ts";
import { negotiate, Presenter } from "./presentation.ts";
import type { RestCall } from "./rest-call.ts";
import { admitConnection } from "./streams/admit-connection.ts";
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

type StreamHandler = (call: RestCall, target: Target, core: Core, deps: HttpDeps) => Promise<void>;

/** The handlers of subresources that are a stream of bytes, not an object. */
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

const listRequest = (call: RestCall, target: Target): ListRequest => ({
  ...target,
  labelSelector: call.text("labelSelector"),
  fieldSelector: call.text("fieldSelector"),
  resourceVersion: call.text("resourceVersion"),
  resourceVersionMatch: call.text("resourceVersionMatch"),
  limit: call.integer("limit"),
  continueToken: call.text("continue"),
  sendInitialEvents: call.flag("sendInitialEvents"),
});

const MAX_MANAGER_BYTES = 128;

function* writeOptionErrors(call: RestCall): Generator<FieldError> {
  const [manager = "", dryRun, validation = ""] = ["fieldManager", "dryRun", "fieldValidation"].map((name) =>
    call.text(name),
  );
  const isOtherPatch = call.request.method === "PATCH" && call.mediaType !== APPLY_PATCH;
  if (isOtherPatch && call.flag("force") !== undefined) {
    yield forbidden("force", "may not be specified for non-apply patch");
  }
  if (manager.length > MAX_MANAGER_BYTES) yield tooLong("fieldManager", MAX_MANAGER_BYTES);
  if (dryRun && dryRun !== "All") yield unsupported("dryRun", [dryRun], ["All"]);
  const validations = ["", ...FIELD_VALIDATIONS];
  if (!validations.includes(validation)) yield unsupported("fieldValidation", validation, validations);
}

/** Reads the field manager. Only an apply must name it; other writes default to the client's User-Agent. */
function ownershipOptions(call: RestCall): Pick<WriteRequest, "fieldManager" | "force"> {
  const named = call.text("fieldManager");
  if (call.mediaType === APPLY_PATCH) return { fieldManager: named, force: call.flag("force") };
  const client = call.request.headers["user-agent"]?.split("/")[0]?.slice(0, MAX_MANAGER_BYTES);
  return { fieldManager: named ?? (client || "unknown") };
}

async function writeRequest(call: RestCall, { user, target }: AuthorizedRequest): Promise<WriteRequest> {
  const errors = [...writeOptionErrors(call)];
  if (errors.length > 0) throw invalidOptions(OPTIONS_KINDS[call.request.method ?? ""] ?? "", ...errors);
  const { value, repeats } = await call.body();
  return {
    ...target,
    user,
    dryRun: call.text("dryRun") !== undefined,
    fieldValidation: FIELD_VALIDATIONS.find((each) => each === call.text("fieldValidation")),
    ...ownershipOptions(call),
    byUser: true,
    warn: call.warn,
    body: value,
    repeats,
  };
}

/** Reads a deletion. Its DeleteOptions may come in the query as well as in the body. */
async function deleteRequest(call: RestCall, authorized: AuthorizedRequest): Promise<WriteRequest> {
  const request = await writeRequest(call, authorized);
  const inQuery = {
    gracePeriodSeconds: call.integer("gracePeriodSeconds"),
    orphanDependents: call.flag("orphanDependents"),
    propagationPolicy: call.text("propagationPolicy"),
  };
  const { body = {} } = request;
  return { ...request, body: isJsonObject(body) ? { ...inQuery, ...body } : body };
}

async function write(
  call: RestCall,
  verb: "create" | "update" | "patch" | "delete",
  authorized: AuthorizedRequest,
  { writes }: Core,
): Promise<void> {
  const { mediaType: patchType } = call;
  const request = await (verb === "delete" ? deleteRequest : writeRequest)(call, authorized);
  const { code, json } = await writes[verb](verb === "patch" ? { ...request, patchType } : request);
  call.send(code, json);
}

export async function serveResource(
  call: RestCall,
  authorized: AuthorizedRequest,
  core: Core,
  deps: HttpDeps,
): Promise<void> {
  const { verb, target } = authorized;
  const stream = STREAMS.get(target.subresource);
  if (stream && target.subresource !== "log") await admitConnection(call, authorized.user, target, core);
  if (stream) return stream(call, target, core, deps);

  const { deprecation } = target.resource.custom ?? {};
  if (deprecation) call.warn(deprecation);
  const { reads, writes } = core;
  const { clock } = deps;
  const presenter = new Presenter(target, negotiate(call.accept), call.text("includeObject"));
  const inVersion = async ({ items, metadata }: ListPage): Promise<ListPage> => ({
    items: await itemsAt(target, items, call.warn),
    metadata,
  });
  switch (verb) {
    case "get": {
      const item = await reads.get({ ...target, resourceVersion: call.text("resourceVersion") });
      return call.send(200, presenter.one(await itemAt(target, item, call.warn), clock.now()));
    }
    case "list":
      return call.sendParts(
        presenter.list(await reads.list(listRequest(call, target)).then(inVersion), clock.now()),
      );
    case "watch":
      return streamWatch(call, listRequest(call, target), presenter, core, deps);
    case "deletecollection": {
      const request = await deleteRequest(call, authorized);
      const page = await reads.list(listRequest(call, target));
      const shown = await inVersion(page);
      await writes.deleteAll(request, page.items);
      return call.sendParts(presenter.list(shown, clock.now()));
    }
    default:
      return write(call, verb, authorized, core);
  }
}
