// The rules of staging/src/k8s.io/apimachinery/pkg/apis/meta/internalversion/validation/validation.go.
import { forbidden, unsupported, type FieldError } from "../errors/field-errors.ts";
import type { ListRequest } from "./request.ts";

const FIELD = "resourceVersionMatch";
const NOT_WITH_CONTINUE = forbidden(FIELD, "resourceVersionMatch is forbidden when continue is provided");

export function* listOptionErrors(request: ListRequest): Generator<FieldError> {
  const { resourceVersion, resourceVersionMatch: match, continueToken, sendInitialEvents } = request;
  if (match) {
    if (!resourceVersion)
      yield forbidden(FIELD, "resourceVersionMatch is forbidden unless resourceVersion is provided");
    if (continueToken) yield NOT_WITH_CONTINUE;
    if (match !== "Exact" && match !== "NotOlderThan")
      yield unsupported(FIELD, match, ["Exact", "NotOlderThan", ""]);
    if (match === "Exact" && resourceVersion === "0") {
      yield forbidden(FIELD, 'resourceVersionMatch "exact" is forbidden for resourceVersion "0"');
    }
  }
  if (sendInitialEvents !== undefined)
    yield forbidden("sendInitialEvents", "sendInitialEvents is forbidden for list");
}

export function* watchOptionErrors(request: ListRequest): Generator<FieldError> {
  const { resourceVersionMatch: match, continueToken, sendInitialEvents } = request;
  if (sendInitialEvents !== undefined && match !== "NotOlderThan") {
    yield forbidden(FIELD, "sendInitialEvents requires setting resourceVersionMatch to NotOlderThan");
  }
  if (!match) return;
  if (sendInitialEvents === undefined) {
    yield forbidden(
      FIELD,
      "resourceVersionMatch is forbidden for watch unless sendInitialEvents is provided",
    );
  }
  if (match !== "NotOlderThan") yield unsupported(FIELD, match, ["NotOlderThan"]);
  if (continueToken) yield NOT_WITH_CONTINUE;
}
