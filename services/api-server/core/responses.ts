// The responses to writes that succeeded.
import type { Status, StatusDetails } from "#kube/types";
import { andThen, type MaybePromise } from "../maybe-promise.ts";
import type { Entry } from "../storage/entry.ts";
import { toJson, type ApiResponse, type WriteRequest } from "./request.ts";
import { itemAt, jsonAt } from "./views.ts";

export function successResponse(code: number, revision: number, details?: StatusDetails): ApiResponse {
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

export const objectResponse = (
  request: WriteRequest,
  code: number,
  entry: Entry,
): MaybePromise<ApiResponse> =>
  andThen(itemAt(request, entry, request.warn), (item) => {
    const json = jsonAt(request, item);
    return { code, revision: entry.revision, json, key: json === entry.json ? entry.key : undefined };
  });
