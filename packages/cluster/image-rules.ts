// Services import only the types from here, which keeps zod out of their bundles.
import { z } from "zod";

export const imageRule = z.strictObject({
  /** An image name, where `*` matches any run of characters. */
  match: z.string().min(1),
  command: z.array(z.string()).min(1).optional(),
  /** Made absolute, from the cluster file's folder, before any service sees it. */
  directory: z.string().optional(),
  env: z.record(z.string(), z.string()).optional(),
  missing: z.literal(true).optional(),
});

export type ImageRule = z.output<typeof imageRule>;
