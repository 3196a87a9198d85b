// Prints the path of each program named, fetching it if need be: for make and scripts.
import { messageOf } from "#base/errors";
import { provideTool } from "#toolbox/provide";
import { TOOLS, type ToolName } from "#toolbox/tools";

try {
  for (const name of process.argv.slice(2)) {
    if (!Object.hasOwn(TOOLS, name)) throw new Error(`${name} is none of ${Object.keys(TOOLS).join(", ")}`);
    console.log(await provideTool(name as ToolName));
  }
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 2;
}
