import { UserError } from "#base/errors";
import { realMs } from "#base/time";
import type { EntryQuery, EntryRoute } from "#protocol/messages/ingress";
import { INGRESS } from "#protocol/names/component-names";
import { MAX_ENDPOINT_DELAY_MS } from "#protocol/settings/ingress";
import type { ComponentSpecs } from "./component-specs.ts";
import type { Components } from "./components.ts";

/** The controller may wait for one endpoint delay before it answers. */
const FIND_TIMEOUT = realMs(MAX_ENDPOINT_DELAY_MS + 10_000);

/** Runs the Ingress controller only while the cluster has something for it to serve. */
export class IngressController {
  /** `specs` throws unless the cluster is running. */
  constructor(
    private readonly components: Components,
    private readonly specs: () => ComponentSpecs,
  ) {}

  /** A controller that a fault has killed stays so. */
  setWanted(isWanted: boolean): void {
    const component = this.components.get(INGRESS);
    if (!isWanted) {
      if (component && component.state !== "killed") component.makeIdle();
    } else if (!component) {
      const added = this.components.addOne(this.specs().ingress());
      added.setUnreachableNodes(this.components.require("proxy").unreachableNodes);
      added.start();
    } else if (component.state === "idle") component.start();
  }

  /** Asks where a load's requests should go. */
  async findRoute(query: EntryQuery): Promise<EntryRoute> {
    const { kind, namespace, name } = query;
    const component = this.components.get(INGRESS);
    if (!component || component.state === "idle")
      throw new UserError(`${kind.toLowerCase()} "${name}" not found in namespace "${namespace}"`);
    if (component.state !== "killed") await component.ready();
    return component.client(FIND_TIMEOUT).findEntryRoute(query);
  }
}
