import { Component, type JSX } from "preact";
import { useState } from "preact/hooks";
import { groupBy, sum } from "#base/collections";
import type { Tone } from "#charts/model";
import { formatValue } from "#charts/scales";
import { showsOutage } from "#faults/verbs";
import { NO_NODE, type NodeRow, type PodRow } from "../protocol.ts";
import { ArrowGroup, FaultButtons, usePageActions, type PageActions } from "./controls.tsx";
import { Badge, CountBar, countWords, Pods, STATES, TONES } from "./pods.tsx";
import type { PageState } from "./connection.tsx";

export const byName = new Intl.Collator("en", { numeric: true }).compare;

function toneOf({ problems, condition, flags, counts }: NodeRow): Tone {
  if (problems.includes("provisioning")) return "busy";
  if (problems.length > 0 || condition !== "Ready") return "bad";
  return flags.length > 0 || counts.bad || counts.warn ? "warn" : "good";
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
    <div class="meter">
      <span>{resource === "cpu" ? "CPU" : "Memory"}</span>
      <span>
        {used === undefined ? "not measured" : `${words(used)} used`} · {words(requested)} requested of{" "}
        {words(all)}
      </span>
      <div aria-hidden="true">
        <i class="requested" style={width(requested)} />
        <i class="used" style={width(used)} />
      </div>
    </div>
  );
}

/** A node's real state, beside the state that Kubernetes believes it has. */
export function NodeState({ node }: { node: NodeRow }): JSX.Element {
  const { hollow, problems, condition, flags } = node;
  const unnoticed = condition === "Ready" && showsOutage(problems);
  return (
    <span class="badges">
      {hollow && (
        <span class="badge hollow" title="Its pods are not processes">
          ◌ hollow
        </span>
      )}
      {problems.map((problem) => (
        <Badge tone={toneOf(node)}>{problem}</Badge>
      ))}
      {unnoticed ? (
        <Badge tone="warn">still Ready to Kubernetes</Badge>
      ) : (
        <Badge tone={condition === "Ready" ? "good" : "bad"}>{condition}</Badge>
      )}
      {flags.map((flag) => (
        <Badge tone="warn">{flag}</Badge>
      ))}
    </span>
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
  const { name, problems, remedies } = node;
  return (
    <article
      class={`node tc-${toneOf(node)} ${problems.includes("killed") ? "off" : ""}`}
      aria-label={`node ${name}`}
    >
      <header>
        <h4>
          <button class="link" onClick={() => select({ type: "node", key: name })}>
            {name}
          </button>
        </h4>
        <NodeState node={node} />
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
  readonly select: PageActions["select"];
}

/** A node in a large cluster. There can be thousands, so each is redrawn only when its row is replaced. */
class NodeTile extends Component<TileProps> {
  override shouldComponentUpdate({ node, first }: TileProps): boolean {
    return node !== this.props.node || first !== this.props.first;
  }

  render({ node, first, select }: TileProps): JSX.Element {
    const { name, hollow, problems, condition, flags, counts, requested, allocatable } = node;
    const words = `node ${name}: ${[...(hollow ? ["hollow"] : []), ...problems, condition, ...flags, countWords(counts)].join(", ")}`;
    const tone = toneOf(node);
    return (
      <button
        class={`tile tc-${tone} ${hollow ? "hollow" : ""}`}
        tabIndex={first ? 0 : -1}
        aria-label={words}
        title={words}
        onClick={() => select({ type: "node", key: name })}
      >
        <i style={{ height: `${Math.min(100, (100 * requested.cpu) / (allocatable.cpu || Infinity))}%` }} />
        {tone !== "good" && <b>{STATES[tone].symbol}</b>}
      </button>
    );
  }
}

export function Nodes({ live }: { live: PageState }): JSX.Element {
  const { select } = usePageActions();
  const [filter, setFilter] = useState("");
  const { summarized } = live;
  const all = [...live.nodes.values()].filter(({ name }) => name !== NO_NODE);
  const shown = all
    .filter(({ name }) => !summarized || name.includes(filter))
    .sort((a, b) => byName(a.name, b.name));
  const zones = [...groupBy(shown, ({ zone }) => zone)].sort(([a], [b]) => byName(a, b));
  const podsByNode = groupBy(
    [...live.pods.values()].sort((a, b) => byName(a.name, b.name)),
    ({ node }) => node,
  );
  const unscheduled = live.nodes.get(NO_NODE);
  const countOf = (tone: Tone): number => sum(live.nodes.values(), ({ counts }) => counts[tone]);
  const hollow = all.filter((node) => node.hollow).length;

  return (
    <section class="card" aria-label="Nodes">
      <header>
        <h2>
          {all.length} {all.length === 1 ? "node" : "nodes"}
          {hollow > 0 && `, ${hollow} hollow`}
        </h2>
        {summarized && (
          <input
            type="search"
            placeholder="Find a node"
            aria-label="Find a node"
            onInput={(event) => setFilter(event.currentTarget.value)}
          />
        )}
        <span class="badges" aria-label="Pods by state">
          {TONES.map((tone) => (
            <Badge tone={tone}>{`${countOf(tone)} ${STATES[tone].word}`}</Badge>
          ))}
        </span>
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
                  <NodeTile key={node.name} node={node} first={index === 0} select={select} />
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
