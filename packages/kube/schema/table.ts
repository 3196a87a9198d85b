import type { SchemaTable } from "./table-format.ts";
import table from "./table.json" with { type: "json" };

/** Large: only the API server should import it. */
export const schemaTable = table as unknown as SchemaTable;
