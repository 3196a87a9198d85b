// The map of who calls whom.
import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { rateText } from "../causes.ts";
import { loadKey, objectOfKey, OTHER_CLIENTS } from "../keys.ts";
import { drawingOf, groupsOf, ROW_HEIGHT, withNeighbours, type Group } from "../map-layout.ts";
import { titleOf, type PageState, type Trust } from "../page-state.ts";
import { linkTitle, type Selection } from "../problems.ts";
import type { Health, LinkRow } from "../protocol.ts";
import { matches } from "../search.ts";
import { isProblem } from "../tones.ts";
import { ArrowGroup, Search, usePageActions } from "./controls.tsx";
import { setParameters, useParameters } from "./location.tsx";
import { healthWords, Mark, useLooks } from "./status.tsx";

/** With more boxes than this, the map can be searched, and leaves out the healthy ones that have no arrow. */
const FEW_BOXES = 9;
const MAX_BOXES = 200;
/** The width is taken in steps of this, so that a resize seldom lays the map out again. */
const WIDTH_STEP = 20;
const ARROW_TONES = ["good", "busy", "warn", "bad", "idle"];

interface Item {
  readonly health: Health;
  readonly opens?: Selection;
  readonly source?: keyof Trust;
  /** Replaces the health's text, which is on its arrow. */
  readonly note?: string;
  readonly runsAs?: string;
}

function itemsIn({ services, workloads, links, overview }: PageState): Map<string, Item> {
  const items = new Map<string, Item>();
  for (const { key, health } of services.values())
    items.set(key, { health, opens: { type: "service", key } });
  for (const { key, health, runsAs } of workloads.values())
    items.set(key, { health, runsAs, opens: { type: "workload", key } });
  for (const { id, health, rate, secondsLeft } of overview?.loads ?? []) {
    const [key, note] = [loadKey(id), `${rateText(rate)}, ${secondsLeft} s left`];
    if (secondsLeft !== undefined)
      items.set(key, { health, note, source: "processes", opens: { type: "load", key } });
  }
  const ofOthers = [...links.values()].find(({ from }) => from === OTHER_CLIENTS);
  if (ofOthers)
    items.set(OTHER_CLIENTS, {
      health: { tone: "idle", text: "Such as your machine" },
      opens: { type: "link", key: ofOthers.key },
    });
  return items;
}

interface GroupProps {
  readonly group: Group;
  readonly width: number;
  readonly items: ReadonlyMap<string, Item>;
  readonly links: ReadonlyMap<string, LinkRow>;
  readonly selected?: string;
  readonly isFirst: boolean;
}

function GroupDrawing({ group, width, items, links, selected, isFirst }: GroupProps): JSX.Element {
  const { select } = usePageActions();
  const looks = { objects: useLooks(), processes: useLooks("processes") };
  const [pointed, setPointed] = useState<string | undefined>(undefined);
  const shape = JSON.stringify([group.boxes, group.links.map(({ key }) => key)]);
  const drawing = useMemo(() => drawingOf(group, width), [shape, width]);
  const { isDense } = drawing;
  const ofInterest = drawing.boxes.find(({ rows }) => rows.includes(pointed ?? selected ?? ""))?.rows;
  const arrows = drawing.arrows.flatMap((arrow) => {
    const link = links.get(arrow.key);
    if (!link) return [];
    const isAside = isDense && ofInterest && !ofInterest.includes(link.from) && !ofInterest.includes(link.to);
    const look = looks.processes(link.health.tone);
    const classes = `${look.class} ${link.flows.length > 0 ? "flowing" : ""} ${isAside && !isProblem(link.health) ? "aside" : ""}`;
    return { ...arrow, link, look, classes };
  });
  const inReadingOrder = drawing.boxes.toSorted(
    (a, b) => a.place.left - b.place.left || a.place.top - b.place.top,
  );
  return (
    <div class="map-group" style={{ width: `${drawing.width}px`, height: `${drawing.height}px` }}>
      <svg width={drawing.width} height={drawing.height} aria-hidden="true">
        {arrows.map(({ key, path, look, classes }) => (
          <path
            key={key}
            d={path}
            class={`arrow ${classes}`}
            marker-end={`url(#head-${look.class.split(/[- ]/)[1]})`}
          />
        ))}
      </svg>
      {inReadingOrder.map(({ id, rows, place }, boxIndex) => [
        <div key={id} class="map-box" style={inPixels(place)}>
          {rows.map((key, index) => {
            const { health, opens, source = "objects", note, runsAs } = items.get(key) as Item;
            const look = looks[source](health.tone);
            const { namespace } = objectOfKey(key);
            const words = `${titleOf(key)}${namespace && ` in ${namespace}`}: ${healthWords(health, look)}${runsAs ? ` (${runsAs})` : ""}`;
            return (
              <button
                key={key}
                class={look.class}
                style={{ height: `${ROW_HEIGHT}px` }}
                tabIndex={isFirst && boxIndex + index === 0 ? 0 : -1}
                aria-label={words}
                aria-current={key === selected}
                title={words}
                onClick={() => opens && select(opens)}
                onPointerEnter={() => setPointed(key)}
                onPointerLeave={() => setPointed(undefined)}
              >
                <Mark look={look} />
                <span class="name">
                  <strong>{titleOf(key)}</strong> <small>{index === 0 && namespace}</small>
                </span>
                <small class="note">
                  {note ?? health.text}
                  {runsAs && ` · ${runsAs}`}
                </small>
              </button>
            );
          })}
        </div>,
        ...arrows
          .filter(({ link }) => rows.includes(link.from))
          .map(({ key, link, look, classes, label }) => (
            <span key={key} class="map-label" style={inPixels(label)}>
              <button
                class={classes}
                tabIndex={-1}
                aria-label={`link ${linkTitle(link)}: ${healthWords(link.health, look)}`}
                aria-current={key === selected}
                title={`${linkTitle(link)}: ${healthWords(link.health, look)}`}
                onClick={() => select({ type: "link", key })}
              >
                {isDense ? shortLabel(link) : link.label}
              </button>
            </span>
          )),
      ])}
    </div>
  );
}

function shortLabel({ label, health, unmeasured }: LinkRow): string {
  if (health.tone === "idle") return unmeasured ? "?" : "0";
  return label.split("\n")[0] ?? "";
}

const inPixels = (place: object): Record<string, string> =>
  Object.fromEntries(Object.entries(place).map(([name, value]) => [name, `${String(value)}px`]));

const ArrowHeads = (): JSX.Element => (
  <svg class="arrow-heads" aria-hidden="true">
    {ARROW_TONES.map((tone) => (
      <marker
        id={`head-${tone}`}
        class={`tc-${tone}`}
        markerUnits="userSpaceOnUse"
        markerWidth="9"
        markerHeight="9"
        refX="8"
        refY="4.5"
        orient="auto"
      >
        <path d="M0 0L9 4.5L0 9z" />
      </marker>
    ))}
  </svg>
);

export function TrafficMap({ live, selected }: { live: PageState; selected?: string }): JSX.Element {
  const { map: query = "", only = "" } = useParameters();
  const frame = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  const [isLarge, setLarge] = useState(false);
  useLayoutEffect(() => {
    const measure = (): void =>
      setWidth(WIDTH_STEP * Math.floor((frame.current?.offsetWidth ?? 0) / WIDTH_STEP - 1));
    const resizes = new ResizeObserver(measure);
    if (frame.current) resizes.observe(frame.current);
    measure();
    return () => resizes.disconnect();
  }, []);

  const items = itemsIn(live);
  const links = [...live.links.values()].filter(({ from, to }) => items.has(from) && items.has(to));
  const allGroups = groupsOf([...items.keys()], links);
  const boxCount = (groups: readonly Group[]): number => groups.flatMap(({ boxes }) => boxes).length;
  const isBig = boxCount(allGroups) > FEW_BOXES;
  const troubled = new Set([
    ...[...items].flatMap(([key, { health }]) => (isProblem(health) ? key : [])),
    ...links.flatMap(({ health, from, to }) => (isProblem(health) ? [from, to] : [])),
  ]);
  const isWanted = (key: string): boolean =>
    matches(query, key, titleOf(key)) && (only !== "problems" || troubled.has(key));
  let groups = allGroups;
  if (query.trim() || only === "problems") {
    const kept = withNeighbours(new Set([...items.keys()].filter(isWanted)), links);
    groups = groupsOf(
      [...kept],
      links.filter(({ from, to }) => kept.has(from) && kept.has(to)),
    );
  } else if (isBig && only !== "all") {
    const matters = (key: string): boolean => troubled.has(key) || key === selected;
    groups = groups.filter(
      ({ boxes, links }) => links.length > 0 || boxes.some(({ rows }) => rows.some(matters)),
    );
  }
  const isTooMany = boxCount(groups) > MAX_BOXES;
  const hidden = boxCount(allGroups) - boxCount(groups);

  // Only the map is scrolled, as the user may have chosen the object far below it.
  useLayoutEffect(() => {
    const [view, chosen] = [
      frame.current?.querySelector(".map"),
      frame.current?.querySelector('[aria-current="true"]'),
    ];
    if (!view || !chosen) return;
    const [outer, inner] = [view.getBoundingClientRect(), chosen.getBoundingClientRect()];
    if (inner.left < outer.left || inner.right > outer.right)
      view.scrollLeft += inner.left - outer.left - (outer.width - inner.width) / 2;
    if (inner.top < outer.top || inner.bottom > outer.bottom)
      view.scrollTop += inner.top - outer.top - (outer.height - inner.height) / 2;
  }, [selected]);

  const whenEmpty =
    live.overview?.objects === "unread"
      ? "Services and workloads are not known."
      : "There is no Service or workload yet.";
  return (
    <div class={`map-frame ${isLarge ? "large" : ""}`} ref={frame}>
      {(isBig || query || only) && (
        <div class="toolbar">
          <Search label="Find on the map" value={query} set={(map) => setParameters({ map })} />
          <span class="segments" role="group" aria-label="Show on the map">
            {Object.entries({ problems: "Problems", "": "Linked", all: "All" }).map(([value, label]) => (
              <button aria-pressed={only === value} onClick={() => setParameters({ only: value })}>
                {label}
              </button>
            ))}
          </span>
          <button aria-pressed={isLarge} onClick={() => setLarge(!isLarge)}>
            Enlarge
          </button>
          {hidden > 0 && <small>{hidden} not shown</small>}
        </div>
      )}
      <ArrowHeads />
      <ArrowGroup class="map" label="Map of who calls whom">
        {items.size === 0 && <small>{whenEmpty}</small>}
        {items.size > 0 && groups.length === 0 && (
          <small>Nothing to show. Change the search, or choose All.</small>
        )}
        {isTooMany && (
          <small>{boxCount(groups)} are too many to draw. Search for some, or choose Problems.</small>
        )}
        {width > 0 &&
          !isTooMany &&
          groups.map((group, index) => (
            <GroupDrawing
              key={group.boxes[0]?.id}
              {...{ group, width, items, selected }}
              links={live.links}
              isFirst={index === 0}
            />
          ))}
      </ArrowGroup>
      {live.overview?.trafficNote && <small>{live.overview.trafficNote}</small>}
    </div>
  );
}
