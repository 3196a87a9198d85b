// The effect of each fault on processes, exported under the fault's verb. The type check fails if the table has a fault with none.
export { delay } from "./delay.ts";
export { drop } from "./drop.ts";
export { kill } from "./kill.ts";
export { partition } from "./partition.ts";
export { pause } from "./pause.ts";
export { shutdown } from "./shutdown.ts";
