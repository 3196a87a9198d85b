import type { ComponentDeps } from "#base/component-deps";
import { UserError } from "#base/errors";
import { groupOf } from "#protocol/names/component-names";
import { SupervisedProcess, type ProcessSpec } from "./processes/supervised-process.ts";

/** The cluster's long-lived processes, and which of them lead. */
export class Components {
  private readonly byName = new Map<string, SupervisedProcess>();
  /** By group: the last replica to say that it leads, for as long as that process lives. */
  private readonly leaders = new Map<string, string>();

  private readonly listListeners: (() => void)[] = [];
  private isListChanging = false;

  constructor(private readonly deps: ComponentDeps) {}

  get all(): SupervisedProcess[] {
    return [...this.byName.values()];
  }

  /** Without the parts of hollow nodes, of which there can be thousands. */
  get processes(): SupervisedProcess[] {
    return this.all.filter(({ spec }) => !spec.asGuest);
  }

  get(name: string): SupervisedProcess | undefined {
    return this.byName.get(name);
  }

  /** By its name, or as `GROUP/leader`. */
  require(name: string): SupervisedProcess {
    const group = name.endsWith("/leader") ? groupOf(name) : undefined;
    const component = this.byName.get(group ? (this.leaderOf(group) ?? "") : name);
    if (component) return component;
    throw new UserError(group ? `${group} has no leader at the moment` : `there is no component ${name}`);
  }

  /** They are not started yet. */
  add(specs: readonly ProcessSpec[]): SupervisedProcess[] {
    return specs.map((spec) => this.addOne(spec));
  }

  addOne(spec: ProcessSpec): SupervisedProcess {
    const component = new SupervisedProcess(spec, this.deps);
    const group = groupOf(spec.name);
    component.on("message", ({ type }) => type === "leading" && this.leaders.set(group, spec.name));
    component.on("state", (state) => {
      const dead = state === "killed" || state === "restarting";
      if (dead && this.leads(spec.name)) this.leaders.delete(group);
    });
    this.byName.set(spec.name, component);
    this.noteListChange();
    return component;
  }

  /** For those that have been killed. */
  forget(components: readonly SupervisedProcess[]): void {
    for (const { name } of components) this.byName.delete(name);
    this.noteListChange();
  }

  /** Hears that components were added or forgotten: once for all that were in one turn of the event loop. */
  onListChange(listener: () => void): void {
    this.listListeners.push(listener);
  }

  private noteListChange(): void {
    if (this.isListChanging) return;
    this.isListChanging = true;
    setImmediate(() => {
      this.isListChanging = false;
      for (const listener of this.listListeners) listener();
    });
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
