// The built-in pause image, which does nothing until it is told to stop.
import { log, onStopSignal, run } from "../shared/process.ts";

run("pause", () => {
  onStopSignal(() => process.exit(0));
  log("paused");
});
