// dependency-cruiser's own folder rule misses a cycle that passes through a subfolder, or a file beside the folders.

export type Import = readonly [importer: string, imported: string];

/** For each folder or file, the entries beside it that it imports from, each with one import as the example. */
type Graph = Map<string, Map<string, Import>>;

/** The two entries of the deepest shared folder that hold these files. A folder's name ends in a slash. */
function siblingsHolding([importer, imported]: Import): [string, string] {
  const [from, to] = [importer.split(/(?<=\/)/), imported.split(/(?<=\/)/)];
  const depth = from.findIndex((segment, at) => segment !== to[at]) + 1;
  return [from.slice(0, depth).join(""), to.slice(0, depth).join("")];
}

/** The imports along a shortest way from a folder back to itself. */
function cycleThrough(folder: string, graph: Graph): Import[] | undefined {
  const ways = new Map<string, Import[]>([[folder, []]]);
  for (const [entry, way] of ways) {
    for (const [next, example] of graph.get(entry) ?? []) {
      if (next === folder) return [...way, example];
      if (!ways.has(next)) ways.set(next, [...way, example]);
    }
  }
  return undefined;
}

/** Finds each folder that depends on itself through the entries beside it, with the imports that make it so. */
export function folderCycles(imports: readonly Import[]): Map<string, Import[]> {
  const graph: Graph = new Map();
  for (const each of imports) {
    const [from, to] = siblingsHolding(each);
    graph.set(from, (graph.get(from) ?? new Map<string, Import>()).set(to, each));
  }
  const cycles = new Map<string, Import[]>();
  for (const entry of graph.keys()) {
    const cycle = entry.endsWith("/") && cycleThrough(entry, graph);
    if (cycle) cycles.set(entry, cycle);
  }
  return cycles;
}
