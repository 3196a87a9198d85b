import type { Review, WriteRequest } from "../core/request.ts";
import { readInput } from "../core/input.ts";
import { bodyTypeOf } from "../core/views.ts";
import type { MaybePromise } from "../maybe-promise.ts";

/** Makes a review that answers with the request's own object, and a status that depends on its spec. */
export const reviewOf =
  <Spec>(statusFor: (spec: Spec, request: WriteRequest) => MaybePromise<object>): Review =>
  async (request) => {
    const input = readInput(request, bodyTypeOf(request.resource), request.body);
    return { ...input, status: await statusFor(input.spec as Spec, request) };
  };
