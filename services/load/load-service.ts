import { TimeoutError, type Clock } from "#base/clock";
import { realSeconds } from "#base/time";
import { splitKey } from "#kube/meta";
import type { LoadService } from "#proto/load";
import type { Endpoint } from "#protocol/names/endpoint";
import { CLUSTER_DOMAIN } from "#protocol/names/network";
import type { Handlers } from "#transport/rpc-server";
import { dial, findPort, proxyDown } from "./gateway-client.ts";
import { HttpSender } from "./http-sender.ts";
import { checkPlan, checkRate } from "./plan.ts";
import { LoadRun } from "./run.ts";

const FIND_PORT_TIMEOUT = realSeconds(10);

/**
 * Implements the Load service. It asks only the proxy, so that load can start and go on while the API server is
 * down.
 */
export function loadHandlers(gateway: Endpoint, clock: Clock): Handlers<typeof LoadService> {
  let run: LoadRun | undefined;
  return {
    setRate({ ratePerSecond }) {
      run?.setRate(checkRate(ratePerSecond));
      return {};
    },
    async run(request, { send, backlog, signal }) {
      const plan = checkPlan(request);
      const port = await clock
        .within(FIND_PORT_TIMEOUT, () => findPort(gateway, plan.service, plan.port))
        .catch((error: Error) => Promise.reject(error instanceof TimeoutError ? proxyDown() : error));
      const { namespace, name } = splitKey(plan.service);
      const sender = new HttpSender(
        {
          ...plan,
          dial: (listener) => dial(gateway, plan.service, port, listener),
          authority: `${name}.${namespace}.svc.${CLUSTER_DOMAIN}:${port}`,
        },
        clock,
      );
      run = new LoadRun(
        {
          schedule: plan.schedule,
          send: (done) => sender.send(done),
          onProgress(report) {
            if (backlog() === 0) void send(report());
          },
          signal,
        },
        clock,
      );
      const totals = await run.finished;
      sender.close();
      await send(totals);
    },
  };
}
