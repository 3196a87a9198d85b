import { Component, type JSX } from "preact";
import { groupBy } from "#base/collections";
import { plural } from "#base/words";
import type { Tone } from "#charts/model";
import { formatValue } from "#charts/scales";
import type { PageState } from "../page-state.ts";
import { countWords, hasEnded, POD_STATES, statesIn } from "../pod-states.ts";
import { NO_NODE, type NodeRow, type PodRow } from "../protocol.ts";
import { byName, matches } from "../search.ts";
import { isProblem } from "../tones.ts";
import { ArrowGroup, FaultButtons, Search, usePageActions, type PageActions } from "./controls.tsx";
import { setParameters, useParameters } from "./location.tsx";
import { CountBar, Pods } from "./pods.tsx";
import { Mark, useLooks, type Look } from "./status.tsx";

/** A tile is all that shows of a node's pods, so it also warns of them. */
function tileToneOf({ health: { tone }, counts }: NodeRow): Tone {
  const hasTroubledPod = statesIn(counts).some((state) => !hasEnded(state) && isProblem(POD_STATES[state]));
  return tone === "good" && hasTroubledPod ? "warn" : tone;
}

function Meter({ node, resource }: { node: NodeRow; resource: "cpu" | "memory" }): JSX.Element {
  const all = node.allocatable[resource];
  const requested = node.requested[resource];
  const used = node.used?.[resource];
  const words = (value: number): string => formatValue(value, resource === "cpu" ? "millicores" : "bytes");
  const width = (value = 0): { width: string } => ({
    width: `${Math.min(100, (100 * value) / (all || Infinity))}%`,
  });
  return (
    <div class="meter" title={all > 0 ? `${words(requested)} requested of ${words(all)}` : undefined}>
      <span>{resource === "cpu" ? "CPU" : "Memory"}</span>
      <span>
        {used === undefined ? "unknown" : words(used)}
        {all > 0 && `, ${Math.round((100 * requested) / all)}% requested`}
      </span>
      <div aria-hidden="true">
        <i class="requested" style={width(requested)} />
        <i class="used" style={width(used)} />
      </div>
    </div>
  );
}

export const Meters = ({ node }: { node: NodeRow }): JSX.Element => (
  <>
    <Meter node={node} resource="cpu" />
    <Meter node={node} resource="memory" />
  </>
);

function NodeCard({ node, pods }: { node: NodeRow; pods: readonly PodRow[] }): JSX.Element {
  const { select } = usePageActions();
  const { name, hollow, health, remedies } = node;
  const look = useLooks()(health.tone);
  return (
    <article class={`node ${look.class}`} aria-label={`node ${name}`} tabIndex={-1}>
      <header>
        <h4>
          <Mark look={look} />{" "}
          <button class="link" onClick={() => select({ type: "node", key: name })}>
            {name}
          </button>{" "}
          {hollow && (
            <span class="tag" title="Its pods are not processes">
              hollow
            </span>
          )}
        </h4>
        <span class={`state ${isProblem(health) ? look.class : ""}`}>
          {node.condition && look.prefix}
          {health.text}
        </span>
      </header>
      <Meters node={node} />
      <Pods label={`pods on ${name}`} pods={pods} total={pods.length} />
      <FaultButtons target={`node/${name}`} remedies={remedies} />
    </article>
  );
}

interface TileProps {
  readonly node: NodeRow;
  readonly first: boolean;
  readonly look: Look;
  readonly select: PageActions["select"];
}

/** A node in a large cluster. There can be thousands, so each is redrawn only when its row is replaced. */
class NodeTile extends Component<TileProps> {
  override shouldComponentUpdate({ node, first, look }: TileProps): boolean {
    return node !== this.props.node || first !== this.props.first || look.class !== this.props.look.class;
  }

  render({ node, first, look, select }: TileProps): JSX.Element {
    const { name, hollow, health, counts, requested, allocatable } = node;
    const words = `node ${name}: ${[...(hollow ? ["hollow"] : []), look.prefix + health.text, countWords(counts) || "no pods"].join(", ")}`;
    return (
      <button
        class={`tile ${look.class} ${hollow ? "hollow" : ""}`}
        tabIndex={first ? 0 : -1}
        aria-label={words}
        title={words}
        onClick={() => select({ type: "node", key: name })}
      >
        <i style={{ height: `${Math.min(100, (100 * requested.cpu) / (allocatable.cpu || Infinity))}%` }} />
        {look.class !== "tc-good" && <b>{look.symbol}</b>}
      </button>
    );
  }
}

export function Nodes({ live }: { live: PageState }): JSX.Element {
  const { select } = usePageActions();
  const lookOf = useLooks();
  const { node: filter = "" } = useParameters();
  const { summarized } = live;
  const all = [...live.nodes.values()].filter(({ name }) => name !== NO_NODE);
  const shown = all
    .filter(({ name, zone, health }) => !summarized || matches(filter, name, zone, health.text))
    .sort((a, b) => byName(a.name, b.name));
  const zones = [...groupBy(shown, ({ zone }) => zone)].sort(([a], [b]) => byName(a, b));
  const podsByNode = groupBy(
    [...live.pods.values()].sort((a, b) => byName(a.name, b.name)),
    ({ node }) => node,
  );
  const unscheduled = live.nodes.get(NO_NODE);
  const hollow = all.filter((node) => node.hollow).length;

  return (
    <section class="card" aria-label="Nodes" tabIndex={-1}>
      <header>
        <h2>
          {plural(all.length, "node")}
          {hollow > 0 && `, ${hollow} hollow`}
        </h2>
        {summarized && <Search label="Find a node" value={filter} set={(node) => setParameters({ node })} />}
      </header>
      <div class="zones">
        {zones.map(([zone, nodes]) => (
          <section key={zone} class="zone" aria-label={`zone ${zone}`}>
            <header>
              <h3>{zone || "no zone"}</h3>
              {zone && !filter && nodes.length > 1 && (
                <FaultButtons
                  target={`zone/${zone}`}
                  remedies={
                    nodes[0]?.remedies.filter((verb) =>
                      nodes.every(({ remedies }) => remedies.includes(verb)),
                    ) ?? []
                  }
                />
              )}
            </header>
            {summarized ? (
              <ArrowGroup class="tiles" label={`nodes in ${zone}`}>
                {nodes.map((node, index) => (
                  <NodeTile
                    key={node.name}
                    node={node}
                    first={index === 0}
                    look={lookOf(tileToneOf(node))}
                    select={select}
                  />
                ))}
              </ArrowGroup>
            ) : (
              nodes.map((node) => (
                <NodeCard key={node.name} node={node} pods={podsByNode.get(node.name) ?? []} />
              ))
            )}
          </section>
        ))}
      </div>
      {summarized && (
        <small>A square is a node, filled as far as its CPU is requested. A round one is hollow.</small>
      )}
      {unscheduled && (
        <div class="unplaced">
          <button class="link" onClick={() => select({ type: "node", key: NO_NODE })}>
            Without a node: {countWords(unscheduled.counts)}
          </button>
          {summarized ? (
            <CountBar counts={unscheduled.counts} />
          ) : (
            <Pods label="pods without a node" pods={podsByNode.get(NO_NODE) ?? []} total={0} />
          )}
        </div>
      )}
    </section>
  );
}
