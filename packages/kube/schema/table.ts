import type { SchemaTable } from "./table-format.ts";
import table from "./table.json" with { type: "json" };

/** The schema of every built-in kind. It is large, so only the API server should import it. */
export const schemaTable = table as unknown as SchemaTable;
