import { request as plainRequest, type IncomingMessage } from "node:http";
import { request as secureRequest, type RequestOptions } from "node:https";
import type { Clock } from "#kit/clock";
import { workloadSeconds } from "#kit/time";

const MAX_BYTES = 2 ** 21;
const TIME_LIMIT = workloadSeconds(10);

export interface Page {
  readonly status: number;
  readonly text: string;
}

/** One GET, bounded in time and size. It follows no redirect. */
export function fetchPage(options: RequestOptions, clock: Clock): Promise<Page> {
  return clock.within(TIME_LIMIT, async (signal) => {
    const request = options.protocol === "https:" ? secureRequest : plainRequest;
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request({ ...options, agent: false, signal }, resolve)
        .on("error", reject)
        .end();
    });
    const chunks: Buffer[] = [];
    let bytes = 0;
    for await (const chunk of response as AsyncIterable<Buffer>) {
      bytes += chunk.length;
      if (bytes > MAX_BYTES) throw new Error(`the answer is larger than ${MAX_BYTES / 2 ** 20} MiB`);
      chunks.push(chunk);
    }
    return { status: response.statusCode ?? 0, text: Buffer.concat(chunks).toString() };
  });
}
