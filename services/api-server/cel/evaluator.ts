// Hands a checked expression to the library's planner, with each call going through the count of its cost.
import {
  celEnv,
  celError,
  isCelError,
  plan,
  type CelFunc,
  type CelInput,
  type CelResult,
  type CelValue,
} from "@bufbuild/cel";
import { strings } from "@bufbuild/cel/ext";
import { ExprSchema, type Expr } from "@bufbuild/cel-spec/cel/expr/syntax_pb.js";
import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { COST_LIMIT_EXCEEDED, MAX_EXPRESSION_COST, type CelProgram } from "../cel-engine.ts";
import { priceOf, spend, withCost } from "./cost.ts";
import { KUBERNETES_FUNCTIONS } from "./library/index.ts";
import { ACCUMULATOR, type Node } from "./syntax.ts";

/** The operators that the planner implements itself, because they do not evaluate all their operands. */
const LAZY_OPERATORS = new Set(["_&&_", "_||_", "_?_:_", "@not_strictly_false"]);
const METERED_PREFIX = "$";

export const FUNCTIONS = celEnv({ funcs: [...strings, ...KUBERNETES_FUNCTIONS] }).funcs;

function metered(name: string): CelFunc {
  const overloads = FUNCTIONS.find(name);
  const price = priceOf(name);
  function call(id: number, target: CelValue | undefined, args: CelValue[]): CelResult {
    try {
      spend(price(target === undefined ? args : [target, ...args]));
    } catch (error) {
      return celError(error);
    }
    const result = overloads?.call(id, target, args);
    return result === undefined ? celError("no such overload") : result;
  }
  return { id: name, name: METERED_PREFIX + name, call } as unknown as CelFunc;
}

const ENVIRONMENT = celEnv({ funcs: [...new Set([...FUNCTIONS].map(({ name }) => name))].map(metered) });

const expr = (exprKind: MessageInitShape<typeof ExprSchema>["exprKind"]): Expr =>
  create(ExprSchema, { exprKind });

const callExpr = (name: string, args: Expr[], target?: Expr): Expr =>
  expr({
    case: "callExpr",
    value: { function: LAZY_OPERATORS.has(name) ? name : METERED_PREFIX + name, target, args },
  });

function toExpr(node: Node): Expr {
  switch (node.kind) {
    case "constant":
      return expr({ case: "constExpr", value: { constantKind: node.value } });
    case "identifier":
      return expr({ case: "identExpr", value: { name: node.name } });
    case "list":
      return expr({ case: "listExpr", value: { elements: node.items.map(toExpr) } });
    case "call": {
      const args = node.args.map(toExpr);
      return node.isMethod ? callExpr(node.name, args.slice(1), args[0]) : callExpr(node.name, args);
    }
    case "bind": {
      // A loop over nothing, whose accumulator is the variable.
      const nothing = expr({ case: "listExpr", value: {} });
      const unused = { iterVar: "@unused", iterRange: nothing, loopCondition: nothing, loopStep: nothing };
      const binding = { accuVar: node.name, accuInit: toExpr(node.value), result: toExpr(node.body) };
      return expr({ case: "comprehensionExpr", value: { ...unused, ...binding } });
    }
    case "loop":
      return expr({
        case: "comprehensionExpr",
        value: {
          iterVar: node.variable,
          iterRange: toExpr(node.range),
          accuVar: ACCUMULATOR,
          accuInit: toExpr(node.initial),
          loopCondition: callExpr("@step", [toExpr(node.condition)]),
          loopStep: toExpr(node.step),
          result: toExpr(node.result),
        },
      });
  }
}

const inGoWords = (message: string): string =>
  message
    .replace(/^u?int divide by zero$/, "division by zero")
    .replace(/^u?int modulus by zero$/, "modulus by zero");

export function evaluatorOf(node: Node): CelProgram["run"] {
  const evaluate = plan(ENVIRONMENT, toExpr(node));
  return (variables, budget) => {
    const { result, cost } = withCost(() => evaluate(variables as Record<string, CelInput>));
    budget.remaining -= cost;
    // `||` and `&&` can swallow the error of a call that went over the limit.
    if (cost > MAX_EXPRESSION_COST) return { error: COST_LIMIT_EXCEEDED };
    return isCelError(result) ? { error: inGoWords(result.message) } : { value: result };
  };
}
