// Shorthands for the schemas of the definitions that are built in.
import type { OpenSchema } from "../codec/open-schema.ts";

export const TEXT: OpenSchema = { type: "string" };
export const oneOf = (...values: string[]): OpenSchema => ({ type: "string", enum: values });
export const listOf = (items: OpenSchema): OpenSchema => ({ type: "array", items });
export const record = (properties: Record<string, OpenSchema>, ...required: string[]): OpenSchema => ({
  type: "object",
  properties,
  required,
});
