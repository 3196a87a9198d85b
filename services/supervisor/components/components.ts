import { Batcher } from "#base/batcher";
import type { ComponentDeps } from "#base/component-deps";
import { UserError } from "#base/errors";
import { realSeconds } from "#base/time";
import { groupOf } from "#protocol/names/component-names";
import type { ComponentSpec } from "./instance.ts";
import { SupervisedProcess } from "./supervised-process.ts";

/** A component that is too busy to take a change within this time gets it later, and holds up nothing else. */
const FLUSH_TIMEOUT = realSeconds(2);

/** The cluster's long-lived components, and which of them lead. */
export class Components {
  private readonly byName = new Map<string, SupervisedProcess>();
  /** For each group, the last replica to announce that it leads, for as long as that instance lives. */
  private readonly leaders = new Map<string, string>();
  private readonly listListeners: (() => void)[] = [];
  private readonly listChanges: Batcher<string>;

  constructor(private readonly deps: ComponentDeps) {
    this.listChanges = new Batcher(deps.clock, () => {
      for (const listener of this.listListeners) listener();
    });
  }

  get all(): SupervisedProcess[] {
    return [...this.byName.values()];
  }

  /** The components that have a process of their own: all but those of hollow nodes, which can be thousands. */
  get processes(): SupervisedProcess[] {
    return this.all.filter(({ spec }) => spec.kind !== "hollow");
  }

  get(name: string): SupervisedProcess | undefined {
    return this.byName.get(name);
  }

  /** Finds a component by its name or as `GROUP/leader`, or throws a UserError. */
  require(name: string): SupervisedProcess {
    const group = name.endsWith("/leader") ? groupOf(name) : undefined;
    const component = this.byName.get(group ? (this.leaderOf(group) ?? "") : name);
    if (component) return component;
    throw new UserError(group ? `${group} has no leader at the moment` : `there is no component ${name}`);
  }

  /** Adds components without starting them. */
  add(specs: readonly ComponentSpec[]): SupervisedProcess[] {
    return specs.map((spec) => this.addOne(spec));
  }

  addOne(spec: ComponentSpec): SupervisedProcess {
    const component = new SupervisedProcess(spec, this.deps);
    component.on("state", (state) => {
      const isDead = state === "killed" || state === "restarting";
      if (isDead && this.leads(spec.name)) this.leaders.delete(groupOf(spec.name));
    });
    this.byName.set(spec.name, component);
    this.listChanges.add(spec.name);
    return component;
  }

  /** Removes components that have been killed. */
  forget(components: readonly SupervisedProcess[]): void {
    for (const { name } of components) {
      this.byName.delete(name);
      this.listChanges.add(name);
    }
  }

  /** Calls the listener once for all the components that are added or removed in one turn of the event loop. */
  onListChange(listener: () => void): void {
    this.listListeners.push(listener);
  }

  /** Waits, for a short time at most, until the changes made to these components are in force. */
  flushed(components: readonly SupervisedProcess[] = this.all): Promise<void> {
    return this.deps.clock.atMost(FLUSH_TIMEOUT, Promise.all(components.map((each) => each.flushed())));
  }

  setLeader(name: string): void {
    this.leaders.set(groupOf(name), name);
  }

  leaderOf(group: string): string | undefined {
    return this.leaders.get(group);
  }

  leads(name: string): boolean {
    return this.leaderOf(groupOf(name)) === name;
  }

  replicasOf(group: string): SupervisedProcess[] {
    return this.all.filter(({ name }) => groupOf(name) === group);
  }
}
