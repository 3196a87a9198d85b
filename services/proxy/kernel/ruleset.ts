import { sameJson } from "#kube/meta";
import { PROTOCOL_NUMBERS, refusalRules, rulesOf, type Chain, type FrontendRules } from "./chains.ts";
import type { Frontend } from "./frontends.ts";
import { after, before, TABLE, type Change } from "./statements.ts";
import { endpointMap, frontendMap } from "./table-layout.ts";

interface Claim {
  readonly serviceKey: string;
  readonly frontend: Frontend;
}

/** A frontend that has come, changed or gone. */
export interface FrontendChange {
  readonly from?: Frontend;
  readonly to?: Frontend;
}

export interface RulesetUpdate {
  /** In an order that keeps every frontend usable, with its old endpoints or its new, after each one. */
  readonly changes: readonly Change[];
  readonly frontends: readonly FrontendChange[];
}

const keyOf = (frontend: Frontend): string =>
  frontend.scope === "address"
    ? frontend.ip
    : `${frontend.ip} . ${PROTOCOL_NUMBERS[frontend.protocol]} . ${frontend.port}`;

const idOf = (frontend: Frontend): string => `${frontend.scope} ${keyOf(frontend)}`;

const verdictOf = (rules: FrontendRules | undefined): string | undefined =>
  rules && (rules.chain ? `goto ${rules.chain.name}` : "drop");

/** One generation of the Services table in one network namespace. It turns changes of Services into nft's. */
export class Ruleset {
  private readonly idsByService = new Map<string, readonly string[]>();
  /** Two Services can ask for one external IP and port. The first by name has it. */
  private readonly claims = new Map<string, readonly Claim[]>();
  /** The number of users of each chain and set, by name. */
  private readonly users = new Map<string, number>();

  constructor(readonly generation: number) {}

  uses(name: string): boolean {
    return this.users.has(name);
  }

  /** Replaces the frontends of some Services. The work depends only on those Services. */
  update(services: Iterable<readonly [serviceKey: string, frontends: readonly Frontend[]]>): RulesetUpdate {
    const previous = new Map<string, Frontend | undefined>();
    for (const [serviceKey, frontends] of services) this.setClaims(serviceKey, frontends, previous);
    const frontends = [...previous]
      .map(([id, from]) => ({ from, to: this.claims.get(id)?.[0]?.frontend }))
      .filter(({ from, to }) => !sameJson(from, to));
    const pairs = frontends.map(({ from, to }) => ({
      frontend: (to ?? from) as Frontend,
      old: from && this.rulesOf(from),
      next: to && this.rulesOf(to),
    }));
    const changes = [
      ...pairs.flatMap(({ next }) => (next?.chain ? this.acquire(next.chain) : [])),
      ...pairs.flatMap(({ frontend, old, next }) => this.elementChanges(frontend, old, next)),
      ...pairs.flatMap(({ old }) => (old?.chain ? this.release(old.chain) : [])),
    ];
    return { changes, frontends };
  }

  /** Notes in `previous` which frontend each affected id had before the first change to it. */
  private setClaims(
    serviceKey: string,
    frontends: readonly Frontend[],
    previous: Map<string, Frontend | undefined>,
  ): void {
    const wanted = new Map(frontends.map((frontend) => [idOf(frontend), frontend]));
    for (const id of new Set([...(this.idsByService.get(serviceKey) ?? []), ...wanted.keys()])) {
      const claims = this.claims.get(id) ?? [];
      if (!previous.has(id)) previous.set(id, claims[0]?.frontend);
      const next = claims.filter((claim) => claim.serviceKey !== serviceKey);
      const frontend = wanted.get(id);
      if (frontend) next.push({ serviceKey, frontend });
      next.sort((a, b) => (a.serviceKey < b.serviceKey ? -1 : 1));
      if (next.length > 0) this.claims.set(id, next);
      else this.claims.delete(id);
    }
    if (wanted.size > 0) this.idsByService.set(serviceKey, [...wanted.keys()]);
    else this.idsByService.delete(serviceKey);
  }

  private rulesOf(frontend: Frontend): FrontendRules {
    return frontend.scope === "address" ? refusalRules(this.generation) : rulesOf(frontend, this.generation);
  }

  /** A slot is filled before the verdict can draw it, and emptied once the verdict no longer can. */
  private elementChanges(frontend: Frontend, old?: FrontendRules, next?: FrontendRules): Change[] {
    const key = keyOf(frontend);
    const set = (map: string, at: string, from?: string, to?: string): Change[] =>
      from === to ? [] : [{ type: "element", map, key: at, value: to, exists: from !== undefined }];
    const setSlot = (slot: number): Change[] => {
      const [from, to] = [old, next].map((rules) => rules?.slots.get(slot)?.replace(":", " . "));
      return set(endpointMap(this.generation), `${key} . ${slot}`, from, to);
    };
    return [
      ...[...(next?.slots.keys() ?? [])].flatMap(setSlot),
      ...set(frontendMap(frontend.scope, this.generation), key, verdictOf(old), verdictOf(next)),
      ...[...(old?.slots.keys() ?? [])].filter((slot) => !next?.slots.has(slot)).flatMap(setSlot),
    ];
  }

  private acquire({ name, rules, sets }: Chain): Change[] {
    if (this.countUsers(name, 1) > 1) return [];
    const newSets = sets.filter((set) => this.countUsers(set.name, 1) === 1);
    return [
      ...newSets.map(
        (set) =>
          `add set ${TABLE} ${set.name} { type ipv4_addr; flags dynamic,timeout; timeout ${set.seconds}s; }`,
      ),
      `add chain ${TABLE} ${name}`,
      ...rules.map((rule) => `add rule ${TABLE} ${name} ${rule}`),
    ].map((statement) => before(statement));
  }

  private release({ name, sets }: Chain): Change[] {
    if (this.countUsers(name, -1) > 0) return [];
    const unusedSets = sets.filter((set) => this.countUsers(set.name, -1) === 0);
    return [
      after(`delete chain ${TABLE} ${name}`),
      ...unusedSets.map((set) => after(`delete set ${TABLE} ${set.name}`)),
    ];
  }

  private countUsers(name: string, added: number): number {
    const count = (this.users.get(name) ?? 0) + added;
    if (count > 0) this.users.set(name, count);
    else this.users.delete(name);
    return count;
  }
}
