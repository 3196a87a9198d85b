// The panel that shows whatever has been opened.
import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { loadKey, objectOfKey } from "../keys.ts";
import type { PageState } from "../page-state.ts";
import { linkTitle, type Selection } from "../problems.ts";
import { NO_NODE } from "../protocol.ts";
import { NodePanel, PodPanel } from "./panels.tsx";
import { Panel, Why } from "./sections.tsx";
import { AnyFaultForm } from "./traffic-faults.tsx";
import { LinkPanel, LoadPanel, ServicePanel } from "./traffic-panels.tsx";
import { WorkloadPanel } from "./workloads.tsx";

function Contents({
  live,
  selection: { type, key },
}: {
  live: PageState;
  selection: Selection;
}): JSX.Element {
  const object = objectOfKey(key);
  const named = { title: `${object.kind} ${object.name}`, namespace: object.namespace };
  const gone = (
    <p>{live.overview?.objects === "unread" ? "It has not been read yet." : "It is no longer there."}</p>
  );
  switch (type) {
    case "pod":
      return <PodPanel uid={key} row={live.pods.get(key)} large={live.summarized} />;
    case "workload": {
      const row = live.workloads.get(key);
      return <Panel {...named}>{row ? <WorkloadPanel row={row} live={live} /> : gone}</Panel>;
    }
    case "service": {
      const row = live.services.get(key);
      return <Panel {...named}>{row ? <ServicePanel row={row} live={live} /> : gone}</Panel>;
    }
    case "node": {
      const node = live.nodes.get(key);
      const title = key === NO_NODE ? "Pods without a node" : `Node ${key}`;
      return <Panel title={title}>{node ? <NodePanel node={node} large={live.summarized} /> : gone}</Panel>;
    }
    case "link": {
      const [link, [from = "", to = ""]] = [live.links.get(key), key.split(">")];
      return (
        <Panel title={linkTitle({ from, to })} namespace={objectOfKey(to).namespace}>
          {link ? <LinkPanel link={link} live={live} /> : gone}
        </Panel>
      );
    }
    case "load": {
      const load = live.overview?.loads.find(({ id }) => loadKey(id) === key);
      return (
        <Panel title={load ? `Load on ${load.target}` : "Load"} namespace={load?.namespace}>
          {load ? <LoadPanel load={load} live={live} /> : <p>It has ended.</p>}
        </Panel>
      );
    }
    case "object":
      return (
        <Panel {...named}>
          <Why subject={object} large={false} />
        </Panel>
      );
    case "fault":
      return (
        <Panel title="A fault on traffic">
          <AnyFaultForm live={live} />
        </Panel>
      );
  }
}

export function Details({ live, selection }: { live: PageState; selection: Selection }): JSX.Element {
  const card = useRef<HTMLElement>(null);
  const id = `${selection.type}:${selection.key}`;
  // The panel takes the focus, as its place in the tab order is far from the control that opened it.
  useEffect(() => {
    card.current?.focus();
    card.current?.scrollTo(0, 0);
  }, [id]);
  return (
    <section class="card details" aria-label="Details" tabIndex={-1} ref={card}>
      <Contents key={id} live={live} selection={selection} />
    </section>
  );
}
