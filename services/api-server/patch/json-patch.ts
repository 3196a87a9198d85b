import jsonPatch, { type Operation } from "fast-json-patch";
import { messageOf } from "#base/errors";
import { ApiError } from "#kube/api-error";
import { isJsonObject } from "#kube/json";
import { MAX_BODY_BYTES } from "../codec/body.ts";
import { cloneJson } from "../codec/json.ts";
import { badRequest } from "../errors/api-errors.ts";

const MAX_OPERATIONS = 10_000;
const OPERATIONS = new Set<unknown>(["add", "remove", "replace", "move", "copy", "test"]);

/** Turns `replace` of an object's member into `add`. Unlike the RFC, Kubernetes lets it add a missing member. */
function lenient(operation: Operation, document: unknown): Operation {
  if (operation.op !== "replace" || !operation.path) return operation;
  const parentPath = operation.path.slice(0, operation.path.lastIndexOf("/"));
  return isJsonObject(jsonPatch.getValueByPointer(document, parentPath))
    ? { ...operation, op: "add" }
    : operation;
}

/** Applies a JSON patch (RFC 6902). It changes neither argument. */
export function applyJsonPatch(original: unknown, patch: unknown): unknown {
  if (!Array.isArray(patch) || !patch.every((step) => isJsonObject(step) && OPERATIONS.has(step.op))) {
    throw badRequest("a JSON patch must be a list of RFC 6902 operations");
  }
  if (patch.length > MAX_OPERATIONS) {
    const message = `Request entity too large: The allowed maximum operations in a JSON patch is ${MAX_OPERATIONS}, got ${patch.length}`;
    throw new ApiError(413, "RequestEntityTooLarge", message);
  }
  let document = cloneJson(original);
  let copiedBytes = 0;
  for (const [index, operation] of cloneJson(patch as Operation[]).entries()) {
    try {
      if (operation.op === "copy" || operation.op === "move") {
        // A copy can double the document, and the library checks each move on a copy of it.
        copiedBytes += JSON.stringify(document).length;
        if (copiedBytes > 4 * MAX_BODY_BYTES) throw new Error("the patch copies too much");
      }
      document = jsonPatch.applyOperation(document, lenient(operation, document), true).newDocument;
    } catch (error) {
      const [reason] = error instanceof TypeError ? ["there is no such path"] : messageOf(error).split("\n");
      const message = `operation ${index} of the JSON patch (${operation.op} ${JSON.stringify(operation.path)}) failed: ${reason}`;
      throw new ApiError(422, "Invalid", message);
    }
  }
  return document;
}
