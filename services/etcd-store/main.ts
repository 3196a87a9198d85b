import { messageOf } from "#base/errors";
import { runComponent } from "#component/run-component";
import type { StoreLaunch } from "#protocol/messages/launch";
import { openDataFolder, VERIFY_FLAG, verifyDataFile } from "./disk/data-folder.ts";
import { start } from "./start.ts";

function verify(file: string): void {
  try {
    verifyDataFile(file);
  } catch (error) {
    console.log(messageOf(error));
    process.exitCode = 1;
  }
}

const [flag, file] = process.argv.slice(2);
if (flag === VERIFY_FLAG && file) verify(file);
else
  runComponent<StoreLaunch>(async (deps) =>
    start({ ...deps, records: await openDataFolder(deps.launch.directory) }),
  );
