// What the API server needs of CEL. The implementation, in cel/, is a bundle of its own that loads on first use.
import type { UserInfo } from "./auth/user.ts";
import type { OpenSchema } from "./codec/open-schema.ts";

/** A type, as far as it is known before evaluation. */
export interface CelType {
  /** Such as `int`, `list`, `map`, `object` or `optional_type`. A `dyn` may be anything. */
  readonly name: string;
  /** The type of a list's items, of a map's values, or of what an optional holds. */
  readonly element?: CelType;
  /** The largest size that a schema allows a string, list or map. */
  readonly maxSize?: number;
  /** For an object: the type of a field, or undefined if it has no such field. */
  readonly field?: (name: string) => CelType | undefined;
}

export const DYN: CelType = { name: "dyn" };

export const objectWith = (fields: Readonly<Record<string, CelType>>): CelType => ({
  name: "object",
  field: (name) => (Object.hasOwn(fields, name) ? fields[name] : undefined),
});

/** A value that the engine has made. A string, a boolean and null stand for themselves. */
export type CelValue = unknown;

/** The cost that a group of expressions may still spend. It is negative once they have spent too much. */
export interface CostBudget {
  remaining: number;
}

// Upstream: staging/src/k8s.io/apiserver/pkg/apis/cel/config.go.
export const MAX_EXPRESSION_COST = 1_000_000;
export const VALIDATION_COST_BUDGET = 10_000_000;
export const MATCH_CONDITIONS_COST_BUDGET = 2_500_000;

export const COST_LIMIT_EXCEEDED = "operation cancelled: actual cost limit exceeded";
export const OUT_OF_BUDGET =
  "validation failed due to running out of cost budget, no further validation rules will be run";

export type CelOutcome = { readonly value: CelValue } | { readonly error: string };

export interface CelProgram {
  readonly resultType: CelType;
  /** Kubernetes estimates the highest cost of one evaluation at this, or more. */
  readonly leastEstimatedCost: number;
  /** The variables that the expression reads. */
  readonly uses: ReadonlySet<string>;
  run(variables: Readonly<Record<string, CelValue>>, budget: CostBudget): CelOutcome;
}

export type CelCompilation = CelProgram | { readonly error: string };

/** What an expression asks `authorizer`. A field that does not apply is empty. */
export interface AuthorizerQuestion {
  readonly user: UserInfo;
  readonly verb: string;
  readonly path: string;
  readonly group: string;
  readonly resource: string;
  readonly subresource: string;
  readonly namespace: string;
  readonly name: string;
}

export interface AuthorizerAnswer {
  readonly allowed: boolean;
  readonly reason: string;
}

export interface CelEngine {
  compile(expression: string, variables: Readonly<Record<string, CelType>>): CelCompilation;
  /** Returns the type of a schema's values. A resource's root also has its type names and its own name. */
  typeOfSchema(schema: OpenSchema, isRoot: boolean): CelType;
  /** Returns a function that converts JSON. It converts each object once, however often it is asked. */
  converter(): (json: unknown, schema?: OpenSchema) => CelValue;
  /** Makes an optional, which is empty if the value is undefined. */
  optional(value: CelValue): CelValue;
  /** Makes an object whose fields are computed when they are read. A field that throws fails the expression. */
  lazyObject(fields: ReadonlyMap<string, () => CelValue>): CelValue;
  /** Makes the variables `authorizer` and `authorizer.requestResource`. */
  authorizerVariables(
    request: Omit<AuthorizerQuestion, "verb" | "path">,
    ask: (question: AuthorizerQuestion) => AuthorizerAnswer,
  ): Record<string, CelValue>;
}
