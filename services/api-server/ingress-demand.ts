import type { ComponentDeps } from "#base/component-deps";
import { Mailbox } from "#component/mailbox";
import { gatewayClasses, gateways, httpRoutes } from "#kube/gateway";
import { ingresses } from "#kube/resources";
import type { IngressSwitch } from "#protocol/messages/supervision";
import type { WatchCache } from "./storage/watch-cache.ts";

/** Has the supervisor run the Ingress controller for as long as there is an object for it to serve. */
export function reportIngressDemand(cache: WatchCache, supervisor: IngressSwitch, deps: ComponentDeps): void {
  const served = [ingresses, gatewayClasses, gateways, httpRoutes].map(
    ({ id }) => cache.collection(id).objects,
  );
  let reported = false;
  let mailbox: Mailbox | undefined;
  const handle = async (): Promise<undefined> => {
    const isWanted = served.some(({ size }) => size > 0);
    if (isWanted !== reported) await supervisor.setIngressWanted(isWanted);
    reported = isWanted;
  };
  for (const objects of served)
    objects.onChange(() => (mailbox ??= new Mailbox({ name: "ingress-demand", handle }, deps)).add("all"));
}
