import type { JSX, RefObject } from "preact";
import { useState } from "preact/hooks";

interface LastAction {
  readonly command: string;
  readonly outcome: string;
  readonly failed: boolean;
}

export interface TerminalControls {
  readonly preview: (command?: string) => void;
  readonly report: (last: LastAction) => void;
}

/** The bottom line. It keeps its own state, so that pointing at a button redraws nothing else. */
export function Terminal({ controls }: { controls: RefObject<TerminalControls | undefined> }): JSX.Element {
  const [last, report] = useState<LastAction | undefined>(undefined);
  const [previewed, preview] = useState<string | undefined>(undefined);
  controls.current = { preview, report };
  return (
    <footer class={`terminal ${last?.failed ? "failed" : ""}`}>
      <p role="status">
        {last && (
          <>
            <code>$ {last.command}</code> <span>{`${last.failed ? "✕" : "→"} ${last.outcome}`}</span>
          </>
        )}
      </p>
      {previewed && previewed !== last?.command && <code class="preview">{previewed}</code>}
      {!previewed && !last && <span class="preview">Point at a button to see its command line.</span>}
    </footer>
  );
}
