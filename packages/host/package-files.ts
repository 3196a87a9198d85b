// The command line runs as one bundle in dist/, and finds the package's other files from there.
import { join } from "node:path";

export const DIST_DIRECTORY = __dirname;
export const packageFile = (...path: string[]): string => join(DIST_DIRECTORY, "..", ...path);
