// Places the boxes and arrows of the map. Boxes that are linked form a group, and each group is laid out by itself.
import { Graph, layout, type EdgeLabel, type GraphLabel, type NodeLabel, type Point } from "@dagrejs/dagre";
import { groupBy } from "#base/collections";
import { LOAD_KIND, objectOfKey } from "./keys.ts";
import { titleOf } from "./page-state.ts";
import { LOAD_TARGETS, type LinkRow } from "./protocol.ts";
import { byName } from "./search.ts";

const ROW_HEIGHT = 42;
const MARGIN = 4;

type Link = Pick<LinkRow, "key" | "from" | "to" | "basis">;

/** A workload with the Services that lead to it alone above it, or else one object. */
export interface Box {
  /** The key of its last row. */
  readonly id: string;
  readonly rows: readonly string[];
}

export interface Group {
  readonly boxes: readonly Box[];
  /** The links between its boxes. */
  readonly links: readonly Link[];
}

function boxesOf(keys: readonly string[], links: readonly Link[]): Box[] {
  const selections = groupBy(
    links.filter(({ basis }) => basis === "selector"),
    ({ from }) => from,
  );
  const idOf = (key: string): string => {
    const [first, second] = selections.get(key) ?? [];
    return first && !second ? first.to : key;
  };
  return [...groupBy(keys.toSorted(byName), idOf)].map(([id, rows]) => ({
    id,
    rows: [...rows.filter((key) => key !== id), id],
  }));
}

/** Splits the map into groups: first those with a load, and then the larger. Both ends of each link must be in `keys`. */
export function groupsOf(keys: readonly string[], links: readonly Link[]): Group[] {
  const boxes = boxesOf(keys, links);
  const boxOf = new Map(boxes.flatMap((box) => box.rows.map((key) => [key, box] as const)));
  const between = links
    .filter(({ from, to }) => boxOf.get(from) !== boxOf.get(to))
    .sort((a, b) => byName(a.key, b.key));
  const members = new Map(boxes.map((box) => [box, [box]]));
  for (const { from, to } of between) {
    const [own = [], other = []] = [from, to].map((key) => members.get(boxOf.get(key) as Box));
    if (own === other) continue;
    own.push(...other);
    for (const box of other) members.set(box, own);
  }
  const linksOf = groupBy(between, ({ from }) => members.get(boxOf.get(from) as Box));
  const hasLoad = ({ boxes }: Group): number =>
    Number(boxes.some(({ id }) => objectOfKey(id).kind === LOAD_KIND));
  return [...new Set(members.values())]
    .map((own) => ({ boxes: own.toSorted((a, b) => byName(a.id, b.id)), links: linksOf.get(own) ?? [] }))
    .sort((a, b) => hasLoad(b) - hasLoad(a) || b.boxes.length - a.boxes.length);
}

/** The wanted keys, with all that is in the same box as one of them, and the boxes that those are linked to. */
export function withNeighbours(wanted: ReadonlySet<string>, links: readonly Link[]): Set<string> {
  const grown = (keys: ReadonlySet<string>, along: readonly Link[]): Set<string> =>
    new Set([
      ...keys,
      ...along.flatMap(({ from, to }) => (keys.has(from) || keys.has(to) ? [from, to] : [])),
    ]);
  const selections = links.filter(({ basis }) => basis === "selector");
  return grown(grown(grown(wanted, selections), links), selections);
}

export interface Rectangle {
  readonly left: number;
  readonly top: number;
  readonly width: number;
  readonly height: number;
}

export interface Arrow {
  /** The link's key. */
  readonly key: string;
  /** In SVG's syntax. */
  readonly path: string;
  readonly label: Rectangle;
}

export interface Drawing {
  readonly width: number;
  readonly height: number;
  readonly boxes: readonly (Box & { readonly place: Rectangle })[];
  readonly arrows: readonly Arrow[];
}

interface Size {
  readonly width: number;
  readonly height: number;
}

/** The measures of one way to draw the map. They must agree with map.css. */
export interface MapStyle {
  readonly sizeOf: (box: Box) => Size;
  /** How far below the top of its box an arrow meets a row from the side. */
  readonly portOffsetOf: (row: number) => number;
  readonly label: Size;
  readonly gaps: Pick<GraphLabel, "nodesep" | "edgesep" | "ranksep">;
}

/** Each row has its name, and a line on its health. */
export const FULL: MapStyle = {
  sizeOf({ id, rows }) {
    if (objectOfKey(id).kind === LOAD_KIND) return { width: 140, height: ROW_HEIGHT };
    // The first row also has the namespace.
    const lengths = rows.map(
      (key, index) => titleOf(key).length + (index ? 0 : objectOfKey(key).namespace.length),
    );
    return {
      width: Math.round(Math.min(300, Math.max(186, 40 + 7.4 * Math.max(...lengths)))),
      height: ROW_HEIGHT * rows.length,
    };
  },
  portOffsetOf: (row) => ROW_HEIGHT * (row + 0.5),
  label: { width: 88, height: 34 },
  gaps: { nodesep: 12, edgesep: 8, ranksep: 32 },
};

/** In the compact style, a workload goes by its name alone. */
export const compactTitleOf = (key: string): string =>
  [LOAD_KIND, "Clients", ...Object.keys(LOAD_TARGETS)].includes(objectOfKey(key).kind)
    ? titleOf(key)
    : objectOfKey(key).name;

/** A box is one line: a mark for each of its rows, and the name of the last. */
export const COMPACT: MapStyle = {
  sizeOf: ({ id, rows }) => ({
    width: Math.round(22 * rows.length + 8 + Math.min(200, 6.6 * compactTitleOf(id).length)),
    height: 22,
  }),
  portOffsetOf: () => 11,
  label: { width: 44, height: 14 },
  gaps: { nodesep: 6, edgesep: 2, ranksep: 20 },
};

const around = ({ x = 0, y = 0, width = 0, height = 0 }: NodeLabel | EdgeLabel): Rectangle => ({
  left: x - width / 2,
  top: y - height / 2,
  width,
  height,
});

/** A curve through the points that leaves and meets each along the direction of the layout. */
function curveThrough(points: readonly Point[], isAcross: boolean): string {
  return points
    .map(({ x, y }, index) => {
      const last = points[index - 1];
      if (!last) return `M${x} ${y}`;
      const [midX, midY] = [(last.x + x) / 2, (last.y + y) / 2];
      return isAcross
        ? `C${midX} ${last.y} ${midX} ${y} ${x} ${y}`
        : `C${last.x} ${midY} ${x} ${midY} ${x} ${y}`;
    })
    .join("");
}

function drawn({ boxes, links }: Group, style: MapStyle, isAcross: boolean): Drawing {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>({ multigraph: true });
  graph.setGraph({ rankdir: isAcross ? "LR" : "TB", marginx: MARGIN, marginy: MARGIN, ...style.gaps });
  const boxOf = new Map(boxes.flatMap((box) => box.rows.map((key) => [key, box] as const)));
  const idOf = (key: string): string => boxOf.get(key)?.id ?? key;
  for (const box of boxes) graph.setNode(box.id, { ...style.sizeOf(box) });
  for (const { key, from, to } of links)
    graph.setEdge(idOf(from), idOf(to), { ...style.label, labelpos: "c" }, key);
  layout(graph);

  /** Where an arrow meets a row, on the side that faces the arrow's next point. */
  const portOf = (key: string, next: Point): Point => {
    const { left, top, width, height } = around(graph.node(idOf(key)));
    if (!isAcross) return { x: left + width / 2, y: next.y < top ? top : top + height };
    const row = boxOf.get(key)?.rows.indexOf(key) ?? 0;
    return { x: next.x < left ? left : left + width, y: top + style.portOffsetOf(row) };
  };
  /** The point at which an arrow has passed the widest box of its port's column, and may begin to bend. */
  const stubOf = (key: string, port: Point): Point[] => {
    const { x = 0 } = graph.node(idOf(key));
    const widths = boxes.map(({ id }) => graph.node(id)).flatMap((node) => (node.x === x ? node.width : []));
    return isAcross ? [{ x: x + (Math.sign(port.x - x) * Math.max(...widths)) / 2, y: port.y }] : [];
  };
  const arrows = links.map(({ key, from, to }): Arrow => {
    const edge = graph.edge(idOf(from), idOf(to), key);
    const label = around(edge);
    const centre = { x: edge.x ?? 0, y: edge.y ?? 0 };
    const bends = (edge.points ?? []).slice(1, -1);
    const [start, end] = [portOf(from, bends[0] ?? centre), portOf(to, bends.at(-1) ?? centre)];
    const half = (Math.sign(end.x - start.x) * label.width) / 2;
    // A long arrow runs straight past each box that it skips.
    const points =
      isAcross && bends.length > 1
        ? bends.flatMap(({ x, y }) => [
            { x: x - half, y },
            { x: x + half, y },
          ])
        : bends;
    return {
      key,
      path: curveThrough([start, ...stubOf(from, start), ...points, ...stubOf(to, end), end], isAcross),
      label,
    };
  });
  const { width = 0, height = 0 } = graph.graph();
  return {
    width,
    height,
    arrows,
    boxes: boxes.map((box) => ({ ...box, place: around(graph.node(box.id)) })),
  };
}

/** Draws a group from left to right, or from the top down if that needs less scrolling sideways. */
export function drawingOf(group: Group, style: MapStyle, maxWidth: number): Drawing {
  const across = drawn(group, style, true);
  if (across.width <= maxWidth) return across;
  const down = drawn(group, style, false);
  return down.width <= Math.max(maxWidth, across.width / 2) ? down : across;
}
