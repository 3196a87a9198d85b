// Keeps the view in the page's address, so that Reload, Back and a copied link all show the same.
import { useEffect, useState } from "preact/hooks";

/** `open` is the selection, `chart` the workload in the charts, `send` the load's target, and the rest are filters. */
type Parameter = "open" | "chart" | "minutes" | "send" | "map" | "only" | "large" | "find" | "all" | "node";

export type Parameters = Partial<Record<Parameter, string>>;

const listeners = new Set<() => void>();
const notify = (): void => listeners.forEach((listener) => listener());
addEventListener("popstate", notify);

const current = (): Parameters => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** Changes some parameters. An empty one is removed. Back undoes the change if it is a `step`. */
export function setParameters(changes: Parameters, { isStep = false } = {}): void {
  const entries = Object.entries({ ...current(), ...changes }).filter(([, value]) => value);
  const hash = new URLSearchParams(entries).toString().replaceAll("%2F", "/").replaceAll("%3A", ":");
  if (hash === location.hash.slice(1)) return;
  history[isStep ? "pushState" : "replaceState"](
    null,
    "",
    `${location.pathname}${location.search}${hash && `#${hash}`}`,
  );
  notify();
}

export function useParameters(): Parameters {
  const [parameters, setState] = useState(current);
  useEffect(() => {
    const listener = (): void => setState(current());
    listeners.add(listener);
    // They may have changed since the first render.
    listener();
    return () => listeners.delete(listener);
  }, []);
  return parameters;
}
