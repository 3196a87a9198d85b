import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { TimeCharts } from "#charts/time-charts";
import { labelOf, remediesForProcess } from "#faults/buttons";
import { ANY_PROCESS_INJECTIONS } from "#faults/injections";
import { agentOf } from "#protocol/names/component-names";
import { objectOfKey } from "../keys.ts";
import { titleOf } from "../page-state.ts";
import { countWords, POD_STATES } from "../pod-states.ts";
import { NO_NODE, type Health, type NodeRow, type PodRow } from "../protocol.ts";
import { useView } from "./connection.tsx";
import { FaultButtons, ActionButton, usePageActions } from "./controls.tsx";
import { Meters } from "./nodes.tsx";
import { Pods, Revision } from "./pods.tsx";
import { Events, FetchedSection, Panel, Section, Unavailable, Why } from "./sections.tsx";
import { HealthLine } from "./status.tsx";

export function NodePanel({ node, large }: { node: NodeRow; large: boolean }): JSX.Element {
  const { name, remedies, counts } = node;
  const { answer, error } = useView("node", { name });
  const real = name !== NO_NODE;
  return (
    <>
      {real && (
        <>
          <HealthLine health={node.health} source={node.condition ? "objects" : "processes"} />
          <Meters node={node} />
          <FaultButtons target={`node/${name}`} remedies={remedies} />
          {!node.hollow && (
            <Section title="Its agent alone: its pods keep running">
              <FaultButtons target={agentOf(name)} remedies={remediesForProcess(remedies)} />
            </Section>
          )}
          <Why subject={{ kind: "Node", namespace: "", name }} large={large} />
        </>
      )}
      <Section title={`Pods: ${countWords(counts) || (node.condition ? "none" : "not known")}`}>
        <Unavailable reason={error} />
        {answer && <Pods label="its pods" {...answer} />}
      </Section>
    </>
  );
}

function podHealth({ state, status, ready, faults }: PodRow): Health {
  const { tone, words } = POD_STATES[state];
  const inForce = faults ? `In force: ${faults.join("; ")}. ` : "";
  return { tone, text: labelOf(words), cause: `${inForce}Kubernetes shows it as ${status}, ${ready} ready` };
}

interface PodPanelProps {
  readonly uid: string;
  /** The pod as of the last update, which is newer than the panel's own reading. A large cluster has no such rows. */
  readonly row?: PodRow;
  readonly large: boolean;
}

export function PodPanel({ uid, row, large }: PodPanelProps): JSX.Element {
  const { select } = usePageActions();
  const [[container, previous], setLog] = useState(["", false]);
  const { answer, error } = useView("pod", { uid, container, previous: String(previous) });
  const lastKnown = useRef<PodRow | undefined>(undefined);
  lastKnown.current = row ?? answer?.pod ?? lastKnown.current;
  if (!answer) {
    return (
      <Panel title={`Pod ${lastKnown.current?.name ?? ""}`} namespace={lastKnown.current?.namespace}>
        {answer === null && <p>This pod is gone.</p>}
        <Unavailable reason={error} />
      </Panel>
    );
  }
  const pod = row ?? answer.pod;
  const { containers, probes, stack, events, logs } = answer;
  const { namespace, name, node, workload } = pod;
  const rows = "value" in containers ? containers.value : [];
  return (
    <Panel title={`Pod ${name}`} namespace={namespace}>
      <HealthLine health={podHealth(pod)} />
      <Unavailable reason={error} />
      <p>
        {node ? "On " : "On no node"}
        {node && (
          <button class="link" onClick={() => select({ type: "node", key: node })}>
            {node}
          </button>
        )}
        {workload && objectOfKey(workload).kind !== "Pod" && (
          <>
            , of{" "}
            <button class="link" onClick={() => select({ type: "workload", key: workload })}>
              {titleOf(workload)}
            </button>{" "}
            <Revision number={pod.revision} />
          </>
        )}
      </p>
      <span class="buttons">
        <ActionButton action={{ type: "delete", namespace, name }} look="danger">
          Delete
        </ActionButton>
        {ANY_PROCESS_INJECTIONS.map((fault) => (
          <ActionButton
            key={fault}
            action={{ type: "inject", namespace, name, fault }}
            look={fault === "clear" ? undefined : "danger"}
          >
            {labelOf(fault)}
          </ActionButton>
        ))}
      </span>
      {pod.state !== "ready" && <Why subject={{ kind: "Pod", namespace, name }} large={large} />}
      <FetchedSection
        title="Containers"
        part={containers}
        show={(value) =>
          value.map(({ name, image, standIn, advice, restarts, lastExit }) => (
            <p>
              <strong>{name}</strong>{" "}
              <small>
                {image}
                {standIn && ", run by the stand-in"}
                {advice && `. ${advice}`}
              </small>
              <br />
              Restarts: {restarts}.{lastExit && ` Last ended: ${lastExit}.`}
            </p>
          ))
        }
      />
      <FetchedSection
        title="Probes and usage"
        part={probes}
        show={({ any, lastFailure }) => (
          <small>
            {any
              ? lastFailure && `Last failure: ${lastFailure}`
              : "Its node's agent has no probe results for it."}
          </small>
        )}
      />
      <TimeCharts stack={stack} />
      <Events events={events} />
      <Section title="Logs">
        <div class="fields">
          {rows.length > 1 && (
            <select
              aria-label="Container"
              value={container}
              onChange={(event) => setLog([event.currentTarget.value, previous])}
            >
              <option value="">its first container</option>
              {rows.map(({ name }) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          )}
          {pod.restarts > 0 && (
            <button aria-pressed={previous} onClick={() => setLog([container, !previous])}>
              Before its last restart
            </button>
          )}
        </div>
        {"error" in logs ? (
          <Unavailable reason={logs.error} />
        ) : (
          <div class="logs" role="group" aria-label="Lines" tabIndex={0}>
            <pre>{logs.value || "Nothing yet."}</pre>
          </div>
        )}
      </Section>
    </Panel>
  );
}
