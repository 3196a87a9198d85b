import type { Clock } from "#base/clock";
import { splitKey } from "#kube/meta";
import { checkPlan, checkRate } from "#load/engine/check-plan";
import { startLoad, type StartedLoad } from "#load/engine/start-load";
import { warmUp } from "#load/engine/warm-up";
import { MAX_SHARED_RATE } from "#load/limits";
import type { LoadService } from "#proto/load";
import { CLUSTER_DOMAIN } from "#protocol/names/network";
import type { Handlers } from "#transport/rpc-server";
import type { ServiceDialer } from "./gateway-client.ts";
import { ingressDialer } from "./ingress-dialer.ts";

/** Finds a port of a Service, by its number or name, and gives the means to connect to it. */
export type OpenDialer = (service: string, port: string) => Promise<ServiceDialer>;

/**
 * Implements the Load service. It asks only the proxy, so that load can start and go on while the API server is
 * down.
 */
export function loadHandlers(openDialer: OpenDialer, clock: Clock): Handlers<typeof LoadService> {
  const loadsById = new Map<string, StartedLoad>();
  return {
    setRate({ id, ratePerSecond }) {
      loadsById.get(id)?.setRate(checkRate(ratePerSecond));
      return {};
    },
    async run(request, { send, backlog, signal }) {
      const plan = checkPlan(request);
      const { route } = plan;
      const dialer = route?.loopbackPort
        ? ingressDialer(route.loopbackPort)
        : await openDialer(plan.service, plan.port);
      const { namespace, name } = splitKey(plan.service);
      const authority = route?.host ?? `${name}.${namespace}.svc.${CLUSTER_DOMAIN}:${dialer.port}`;
      const isFast = plan.schedule.points.some(({ ratePerSecond }) => ratePerSecond > MAX_SHARED_RATE);
      try {
        // A warm-up would delay any other run.
        if (isFast && plan.protocol === "http" && loadsById.size === 0) await warmUp(plan.keepAlive, clock);
        const load = await startLoad(
          plan,
          { dialer, authority },
          {
            onProgress(report) {
              if (backlog() === 0) void send(report());
            },
            signal,
          },
          clock,
        );
        loadsById.set(request.id, load);
        await send(await load.finished);
      } finally {
        loadsById.delete(request.id);
        dialer.close();
      }
    },
  };
}
