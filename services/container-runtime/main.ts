import { runComponent } from "#component/run-component";
import { start } from "./start.ts";

runComponent(start);
