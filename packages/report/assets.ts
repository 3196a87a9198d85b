import { readFileSync } from "node:fs";
import { packageFile } from "#host/package-files";
import type { Assets } from "./page-parts.ts";

const built = (name: string): string => readFileSync(packageFile("dist", "browser", name), "utf8");

export const readAssets = (): Assets => ({ script: built("report.js"), style: built("report.css") });
