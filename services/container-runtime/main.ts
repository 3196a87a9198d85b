import { runComponent } from "#component/component";
import { start } from "./start.ts";

runComponent(start);
