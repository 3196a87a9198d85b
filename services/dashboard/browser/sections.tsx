// The sections that the detail panels share.
import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { formatTime } from "#charts/scales";
import { headline } from "#diagnosis/format";
import type { EventRow, Fetched, Views } from "../protocol.ts";
import { useView } from "./connection.tsx";
import { usePageActions } from "./controls.tsx";

const WHY_PERIOD_MS = 3000;
const SEVERITIES = { stuck: ["bad", "✕"], waiting: ["busy", "…"], warning: ["warn", "!"] } as const;

interface PanelProps {
  readonly title: ComponentChildren;
  readonly namespace?: string;
  readonly children: ComponentChildren;
}

export function Panel({ title, namespace, children }: PanelProps): JSX.Element {
  const { close } = usePageActions();
  return (
    <>
      <header>
        <h2>
          {title} {namespace && <small>in {namespace}</small>}
        </h2>
        <button aria-label="Close" title="Close (Escape)" onClick={close}>
          ✕
        </button>
      </header>
      {children}
    </>
  );
}

export const Facts = ({ facts }: { facts: readonly (readonly [string, string])[] }): JSX.Element => (
  <dl class="facts">
    {facts.map(([name, value]) => (
      <>
        <dt>{name}</dt>
        <dd>{value}</dd>
      </>
    ))}
  </dl>
);

export const Section = ({ title, children }: { title: string; children: ComponentChildren }): JSX.Element => (
  <section class="part" aria-label={title}>
    <h3>{title}</h3>
    {children}
  </section>
);

export const Unavailable = ({ reason }: { reason?: string }): JSX.Element | null =>
  reason === undefined ? null : <p class="unavailable">Not known, as {reason.replace(/\.$/, "")}.</p>;

export function FetchedSection<T>(props: {
  title: string;
  part: Fetched<T>;
  show: (value: T) => ComponentChildren;
}): JSX.Element {
  const { title, part, show } = props;
  return (
    <Section title={title}>
      {"error" in part ? <Unavailable reason={part.error} /> : show(part.value)}
    </Section>
  );
}

const showEvents = (events: readonly EventRow[]): JSX.Element =>
  events.length === 0 ? (
    <small>None.</small>
  ) : (
    <ul class="events">
      {events.map(({ atMs, warning, reason, message, count }) => (
        <li class={warning ? "tc-warn" : undefined}>
          <time>{formatTime(atMs)}</time>
          <span>
            <b>
              {warning && "! "}
              {reason}
              {count > 1 && ` ×${count}`}
            </b>{" "}
            {message}
          </span>
        </li>
      ))}
    </ul>
  );

export const Events = ({ events }: { events: Fetched<readonly EventRow[]> }): JSX.Element => (
  <FetchedSection title="Events" part={events} show={showEvents} />
);

function Diagnosis({ subject }: { subject: Views["why"]["query"] }): JSX.Element {
  const { answer, error } = useView("why", subject, WHY_PERIOD_MS);
  if (error) return <Unavailable reason={error} />;
  if (!answer)
    return (
      <small>{answer === null ? "It does not exist, or why knows nothing of its kind." : "Looking…"}</small>
    );
  return (
    <>
      <p>{headline(answer)}</p>
      {answer.findings.map(({ severity, summary, path, alike = [], evidence, changes }) => (
        <details key={`${summary} ${path[0]}`} class={`finding tc-${SEVERITIES[severity][0]}`}>
          <summary>
            <b>{SEVERITIES[severity][1]}</b> {summary}
          </summary>
          <small>
            {path.join(" → ")}
            {alike.length > 0 && `, and ${alike.length} more`}
          </small>
          {evidence.map((line) => (
            <p>{line}</p>
          ))}
          {changes.map((line) => (
            <p>
              <b>Change:</b> {line}
            </p>
          ))}
        </details>
      ))}
    </>
  );
}

/** The diagnosis of an object. A diagnosis reads a whole namespace, so in a large cluster it waits for a click. */
export function Why({ subject, large }: { subject: Views["why"]["query"]; large: boolean }): JSX.Element {
  const [asked, setAsked] = useState(false);
  return (
    <Section title="Why">
      {large && !asked ? (
        <button onClick={() => setAsked(true)}>Find out what is stuck</button>
      ) : (
        <Diagnosis subject={subject} />
      )}
    </Section>
  );
}
