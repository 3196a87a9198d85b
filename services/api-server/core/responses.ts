// What a write that succeeded is answered with.
import type { Status, StatusDetails } from "#kube/types";
import type { Entry } from "../storage/entry.ts";
import { toJson, type Answer, type WriteRequest } from "./request.ts";
import { jsonAt } from "./views.ts";

export function success(code: number, revision: number, details?: StatusDetails): Answer {
  const status: Status = {
    kind: "Status",
    apiVersion: "v1",
    metadata: {},
    status: "Success",
    details,
    code: code === 201 ? code : undefined,
  };
  return { code, revision, json: toJson(status) };
}

export const showing = (request: WriteRequest, code: number, entry: Entry): Answer => ({
  code,
  revision: entry.revision,
  json: jsonAt(request, entry),
});
