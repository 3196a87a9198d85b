// One group of the map: boxes that are linked, and the arrows between them.
import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { objectOfKey } from "../keys.ts";
import { COMPACT, compactTitleOf, drawingOf, FULL, type Group } from "../map-layout.ts";
import { titleOf, type Trust } from "../page-state.ts";
import { linkTitle, type Selection } from "../problems.ts";
import type { Health, LinkRow } from "../protocol.ts";
import { isProblem } from "../tones.ts";
import { usePageActions } from "./controls.tsx";
import { healthWords, Mark, useLooks } from "./status.tsx";

const ARROW_TONES = ["good", "busy", "warn", "bad", "idle"];

/** A row of a box. */
export interface Item {
  readonly health: Health;
  readonly opens?: Selection;
  readonly source?: keyof Trust;
  /** Replaces the health's text, which is on its arrow. */
  readonly note?: string;
  readonly runsAs?: string;
}

interface GroupProps {
  readonly group: Group;
  readonly width: number;
  readonly items: ReadonlyMap<string, Item>;
  readonly links: ReadonlyMap<string, LinkRow>;
  readonly selected?: string;
  readonly isFirst: boolean;
  readonly isCompact: boolean;
}

export function GroupDrawing({
  group,
  width,
  items,
  links,
  selected,
  isFirst,
  isCompact,
}: GroupProps): JSX.Element {
  const { select } = usePageActions();
  const looks = { objects: useLooks(), processes: useLooks("processes") };
  const [pointed, setPointed] = useState<string | undefined>(undefined);
  const shape = JSON.stringify([group.boxes, group.links.map(({ key }) => key)]);
  const drawing = useMemo(
    () => drawingOf(group, isCompact ? COMPACT : FULL, width),
    [shape, isCompact, width],
  );
  const ofInterest = drawing.boxes.find(({ rows }) => rows.includes(pointed ?? selected ?? ""))?.rows;
  const arrows = drawing.arrows.flatMap((arrow) => {
    const link = links.get(arrow.key);
    if (!link) return [];
    const isAside =
      isCompact && ofInterest && !ofInterest.includes(link.from) && !ofInterest.includes(link.to);
    const look = looks.processes(link.health.tone);
    const classes = `${look.class} ${link.flows.length > 0 ? "flowing" : ""} ${isAside && !isProblem(link.health) ? "aside" : ""}`;
    return { ...arrow, link, look, classes };
  });
  const inReadingOrder = drawing.boxes.toSorted(
    (a, b) => a.place.left - b.place.left || a.place.top - b.place.top,
  );
  return (
    <div
      class={`map-group ${isCompact ? "compact" : ""}`}
      style={{ width: `${drawing.width}px`, height: `${drawing.height}px` }}
    >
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
                tabIndex={isFirst && boxIndex + index === 0 ? 0 : -1}
                aria-label={words}
                aria-current={key === selected}
                title={words}
                onClick={() => opens && select(opens)}
                onPointerEnter={() => setPointed(key)}
                onPointerLeave={() => setPointed(undefined)}
              >
                <Mark look={look} />
                {isCompact ? (
                  key === id && <span class="note">{compactTitleOf(key)}</span>
                ) : (
                  <>
                    <span class="name">
                      <strong>{titleOf(key)}</strong> <small>{index === 0 && namespace}</small>
                    </span>
                    <small class="note">
                      {note ?? health.text}
                      {runsAs && ` · ${runsAs}`}
                    </small>
                  </>
                )}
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
                {isCompact ? shortLabel(link) : link.label}
              </button>
            </span>
          )),
      ])}
    </div>
  );
}

/** A link with no traffic and no trouble gets only a dot. */
function shortLabel({ label, health, unmeasured }: LinkRow): string {
  const [first = ""] = label.split("\n");
  if (health.tone === "idle") return unmeasured ? "?" : "";
  return first
    .replace("conn/s", "c/s")
    .replace("partitioned", "cut")
    .replace(/^(delay|throttle) /, "")
    .replace("no endpoint", "none");
}

const inPixels = (place: object): Record<string, string> =>
  Object.fromEntries(Object.entries(place).map(([name, value]) => [name, `${String(value)}px`]));

export const ArrowHeads = (): JSX.Element => (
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
