import type { FaultableWatch } from "../api-faults/api-faults.ts";
import type { RestCall } from "./rest-call.ts";
import { errorEvent } from "./watch-stream.ts";

/** Lets API faults act on the response to a watch. */
export const faultableWatch = (call: RestCall): FaultableWatch => ({
  closed: call.closeSignal(),
  holdWrites: (hold) => (call.holdWrite = hold),
  fail(error) {
    const { response } = call;
    if (response.writableEnded) return;
    // A watch that is still waiting for the store will write its own header, and find the connection closed.
    if (response.headersSent) response.end(errorEvent(error));
    else response.destroy();
  },
});
