// Does nothing until it is told to stop.
import { onStopSignal, run } from "../shared/process.ts";

run("pause", () => onStopSignal(() => process.exit(0)));
