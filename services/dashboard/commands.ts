import { shellWord } from "#base/shell-word";
import { argumentsOf } from "#faults/written-request";
import type { Action, Overview } from "./protocol.ts";

function wordsOf(action: Action, loads: Overview["loads"]): (string | number)[] {
  switch (action.type) {
    case "fault":
      return argumentsOf(action);
    case "delete":
      return ["kubectl", "-n", action.namespace, "delete", "pod", action.name];
    case "inject":
      return ["inject", `pod/${action.name}`, action.fault, "-n", action.namespace];
    case "speed":
      return ["speed", action.speed];
    case "load": {
      const { kind = "svc", service, port, path, namespace, rate, seconds } = action;
      return [
        "load",
        `${kind}/${service}${port ? `:${port}` : ""}${path}`,
        "-n",
        namespace,
        "--rate",
        rate,
        "--duration",
        `${seconds}s`,
      ];
    }
    case "steer": {
      const { target = "", namespace = "", secondsLeft = 0 } = loads.find(({ id }) => id === action.id) ?? {};
      return ["load", target, "-n", namespace, "--rate", action.rate, "--duration", `${secondsLeft}s`];
    }
  }
}

/** The command line that does the same as an action. */
export function commandFor(action: Action, { name, loads }: Pick<Overview, "name" | "loads">): string {
  if (action.type === "steer" && action.rate === 0) return "# Ctrl-C in the terminal of kubedrill load";
  const words = ["kubedrill", ...(name === "default" ? [] : ["--name", name]), ...wordsOf(action, loads)];
  const line = words.map((word) => shellWord(String(word))).join(" ");
  return action.type === "steer" ? `${line}  # after Ctrl-C on the running load` : line;
}
