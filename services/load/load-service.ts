import type { Clock } from "#base/clock";
import { splitKey } from "#kube/meta";
import type { LoadService } from "#proto/load";
import { TRACE_HEADER } from "#protocol/messages/ingress";
import { CLUSTER_DOMAIN } from "#protocol/names/network";
import type { Handlers } from "#transport/rpc-server";
import type { ServiceDialer } from "./gateway-client.ts";
import { HttpSender } from "./http-sender.ts";
import { ingressDialer } from "./ingress-dialer.ts";
import { checkPlan, checkRate } from "./plan.ts";
import { LoadRun } from "./run.ts";

/** Finds a port of a Service, by its number or name, and gives the means to connect to it. */
export type OpenDialer = (service: string, port: string) => Promise<ServiceDialer>;

/**
 * Implements the Load service. It asks only the proxy, so that load can start and go on while the API server is
 * down.
 */
export function loadHandlers(openDialer: OpenDialer, clock: Clock): Handlers<typeof LoadService> {
  let run: LoadRun | undefined;
  return {
    setRate({ ratePerSecond }) {
      run?.setRate(checkRate(ratePerSecond));
      return {};
    },
    async run(request, { send, backlog, signal }) {
      const plan = checkPlan(request);
      const { route, headers } = plan;
      const dialer = route?.loopbackPort
        ? ingressDialer(route.loopbackPort, route)
        : await openDialer(plan.service, plan.port);
      const { namespace, name } = splitKey(plan.service);
      const sender = new HttpSender(
        {
          ...plan,
          headers: route?.loopbackPort ? { ...headers, [TRACE_HEADER]: "1" } : headers,
          dial: (listener) => dialer.dial(listener),
          authority: route?.host ?? `${name}.${namespace}.svc.${CLUSTER_DOMAIN}:${dialer.port}`,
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
      dialer.close();
      await send(totals);
    },
  };
}
