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
import { Run } from "./run.ts";

const FIND_LIMIT = realSeconds(10);

/** It asks only the proxy, so that load can start and go on while the API server is down. */
export function loadHandlers(gateway: Endpoint, clock: Clock): Handlers<typeof LoadService> {
  let run: Run | undefined;
  return {
    steer({ ratePerSecond }) {
      run?.steer(checkRate(ratePerSecond));
      return {};
    },
    async run(request, { send, backlog, signal }) {
      const plan = checkPlan(request);
      const port = await clock
        .within(FIND_LIMIT, () => findPort(gateway, plan.service, plan.port))
        .catch((error: Error) => Promise.reject(error instanceof TimeoutError ? proxyDown() : error));
      const { namespace, name } = splitKey(plan.service);
      const sender = new HttpSender(
        {
          ...plan,
          dial: (dialling) => dial(gateway, plan.service, port, dialling),
          authority: `${name}.${namespace}.svc.${CLUSTER_DOMAIN}:${port}`,
        },
        clock,
      );
      run = new Run(
        {
          schedule: plan.schedule,
          send: (done) => sender.send(done),
          onProgress: (report) => void (backlog() === 0 && send(report())),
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
