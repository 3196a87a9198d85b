// The map of who calls whom.
import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { rateText } from "../causes.ts";
import { loadKey, objectOfKey, OTHER_CLIENTS } from "../keys.ts";
import { groupsOf, withNeighbours, type Group } from "../map-layout.ts";
import { titleOf, type PageState } from "../page-state.ts";
import { matches } from "../search.ts";
import { isProblem } from "../tones.ts";
import { ArrowGroup, Search } from "./controls.tsx";
import { setParameters, useParameters } from "./location.tsx";
import { ArrowHeads, GroupDrawing, type Item } from "./map-group.tsx";

/** With more boxes than this, the map can be searched, and leaves out the healthy ones that have no arrow. */
const FEW_BOXES = 9;
/** More boxes than this are drawn in the compact style. */
const MAX_FULL_BOXES = 12;
const MAX_BOXES = 200;
/** The width is taken in steps of this, so that a resize seldom lays the map out again. */
const WIDTH_STEP = 20;
/** These seldom have traffic, so they are drawn only with an arrow, or when all is asked for. */
const SHORT_LIVED_KINDS = ["Job", "CronJob", "ScaledJob", "Pod"];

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

export function TrafficMap({ live, selected }: { live: PageState; selected?: string }): JSX.Element {
  const { map: query = "", only = "", large } = useParameters();
  const frame = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  const isLarge = large !== undefined;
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
  } else if (only !== "all") {
    const matters = (key: string): boolean =>
      !SHORT_LIVED_KINDS.includes(objectOfKey(key).kind) && (!isBig || troubled.has(key) || key === selected);
    groups = groups.filter(
      ({ boxes, links }) => links.length > 0 || boxes.some(({ rows }) => rows.some(matters)),
    );
  }
  const isTooMany = boxCount(groups) > MAX_BOXES;
  const isCompact = boxCount(groups) > MAX_FULL_BOXES;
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
      {(isBig || isLarge || query || only || groups.length === 0) && items.size > 0 && (
        <div class="toolbar">
          <Search label="Find on the map" value={query} set={(map) => setParameters({ map })} />
          <span class="segments" role="group" aria-label="Show on the map">
            {Object.entries({ problems: "Problems", "": "Linked", all: "All" }).map(([value, label]) => (
              <button aria-pressed={only === value} onClick={() => setParameters({ only: value })}>
                {label}
              </button>
            ))}
          </span>
          <button
            aria-pressed={isLarge}
            onClick={() => setParameters({ large: isLarge ? "" : "yes" }, { isStep: true })}
          >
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
              {...{ group, width, items, selected, isCompact }}
              links={live.links}
              isFirst={index === 0}
            />
          ))}
      </ArrowGroup>
      {live.overview?.trafficNote && <small>{live.overview.trafficNote}</small>}
    </div>
  );
}
