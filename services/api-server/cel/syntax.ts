// Parses an expression, and adds the syntax that Kubernetes enables and the library lacks: optional access and
// comprehensions with two variables.
import { parse } from "@bufbuild/cel";
import type { Constant, Expr } from "@bufbuild/cel-spec/cel/expr/syntax_pb.js";

/** An expression. Field access is a call of `@select`, `@has`, `@index`, `@optSelect` or `@optIndex`. */
export type Node = { readonly offset: number } & (
  | { readonly kind: "constant"; readonly value: Constant["constantKind"] }
  | { readonly kind: "identifier"; readonly name: string }
  | {
      readonly kind: "call";
      readonly name: string;
      readonly isMethod: boolean;
      readonly args: readonly Node[];
    }
  | { readonly kind: "list"; readonly items: readonly Node[] }
  | { readonly kind: "bind"; readonly name: string; readonly value: Node; readonly body: Node }
  | {
      readonly kind: "loop";
      readonly variable: string;
      readonly range: Node;
      readonly initial: Node;
      readonly condition: Node;
      readonly step: Node;
      readonly result: Node;
    }
);

/** The name of a loop's accumulator, as the library's parser has it. */
export const ACCUMULATOR = "@result";

export class CompileError extends Error {
  constructor(
    message: string,
    readonly offset: number,
  ) {
    super(message);
  }
}

/** Matches a string or a comment, to skip it, or else the `?` of an optional access or element. */
const OPTIONAL_MARK =
  /[rR]("""|'''|"|')[^]*?\1|("""|'''|"|')(?:\\[^]|[^\\])*?\2|\/\/.*|(?<opening>[.[{,]\s*)\?/g;

const call = (offset: number, name: string, ...args: Node[]): Node => ({
  kind: "call",
  offset,
  name,
  isMethod: false,
  args,
});
const methodCall = (offset: number, name: string, ...args: Node[]): Node => ({
  kind: "call",
  offset,
  name,
  isMethod: true,
  args,
});
const identifier = (offset: number, name: string): Node => ({ kind: "identifier", offset, name });
const constant = (offset: number, value: Constant["constantKind"]): Node => ({
  kind: "constant",
  offset,
  value,
});
const text = (offset: number, value: string): Node => constant(offset, { case: "stringValue", value });
const bool = (offset: number, value: boolean): Node => constant(offset, { case: "boolValue", value });
const int = (offset: number, value: bigint): Node => constant(offset, { case: "int64Value", value });
const list = (offset: number, ...items: Node[]): Node => ({ kind: "list", offset, items });
const bind = (name: string, value: Node, body: Node): Node => ({
  kind: "bind",
  offset: value.offset,
  name,
  value,
  body,
});

function variableName(node: Node | undefined, offset: number): string {
  if (node?.kind !== "identifier")
    throw new CompileError("argument must be a simple name", node?.offset ?? offset);
  return node.name;
}

/** Expands the methods of an optional that evaluate an argument only in some cases. */
function optionalMacro(at: number, name: string, [target, first, second, ...more]: Node[]): Node | undefined {
  if (!target || !first || more.length > 0) return undefined;
  const optional = identifier(at, "@optional");
  const value = methodCall(at, "value", optional);
  const choose = (present: Node, absent: Node): Node =>
    bind("@optional", target, call(at, "_?_:_", methodCall(at, "hasValue", optional), present, absent));
  if (!second && name === "orValue") return choose(value, first);
  if (!second && name === "or") return choose(optional, first);
  if (!second || (name !== "optMap" && name !== "optFlatMap")) return undefined;
  const mapped = bind(variableName(first, at), value, second);
  return choose(name === "optMap" ? call(at, "optional.of", mapped) : mapped, call(at, "optional.none"));
}

/** Expands a comprehension over the indexes and items of a list, or the keys and values of a map. */
function twoVariableMacro(
  at: number,
  name: string,
  [target, first, second, ...rest]: Node[],
): Node | undefined {
  const [body, filter] = rest.toReversed();
  const isTransform = ["transformList", "transformMap", "transformMapEntry"].includes(name);
  const isTest = ["all", "exists", "existsOne", "exists_one"].includes(name);
  if (!target || !body || rest.length > (isTransform ? 2 : Number(isTest))) return undefined;

  const [sum, range, key] = [ACCUMULATOR, "@range", "@key"].map((each) => identifier(at, each)) as [
    Node,
    Node,
    Node,
  ];
  const loop = (initial: Node, step: Node, condition = bool(at, true), result = sum): Node => {
    const filtered = filter ? call(at, "_?_:_", filter, step, sum) : step;
    const withValue = bind(variableName(second, at), call(at, "@index", range, key), filtered);
    return bind("@range", target, {
      kind: "loop",
      offset: at,
      variable: "@key",
      range: call(at, "@keys", range),
      initial,
      condition,
      step: bind(variableName(first, at), key, withValue),
      result,
    });
  };
  const goesOnWhile = (test: Node): Node => call(at, "@not_strictly_false", test);
  const collect = (item: Node): Node => loop(list(at), call(at, "@append", sum, item));
  switch (name) {
    case "all":
      return loop(bool(at, true), call(at, "_&&_", sum, body), goesOnWhile(sum));
    case "exists":
      return loop(bool(at, false), call(at, "_||_", sum, body), goesOnWhile(call(at, "!_", sum)));
    case "transformList":
      return collect(body);
    case "transformMap":
      return call(at, "@map", collect(list(at, key, body)));
    case "transformMapEntry":
      return call(at, "@merge", collect(body));
    default: {
      const counted = call(at, "_?_:_", body, call(at, "_+_", sum, int(at, 1n)), sum);
      return loop(int(at, 0n), counted, undefined, call(at, "_==_", sum, int(at, 1n)));
    }
  }
}

/** Returns `a.b.c` for an expression that is just that. */
function dottedName({ exprKind }: Expr): string | undefined {
  if (exprKind.case === "identExpr") return exprKind.value.name;
  if (exprKind.case !== "selectExpr" || exprKind.value.testOnly || !exprKind.value.operand) return undefined;
  const start = dottedName(exprKind.value.operand);
  return start && `${start}.${exprKind.value.field}`;
}

function startOf(node: Node): number {
  if (node.kind === "loop") return startOf(node.range);
  const first = node.kind === "call" ? node.args[0] : node.kind === "bind" ? node.value : undefined;
  return first ? Math.min(node.offset, startOf(first)) : node.offset;
}

/** Turns the library's tree into Nodes. The library has parsed the source with spaces for the optional marks. */
class Translator {
  constructor(
    private readonly source: string,
    private readonly positions: Readonly<Record<string, number>>,
    /** The offsets of the marks that no node has taken yet. */
    readonly marks: Set<number>,
    private readonly isDottedName: (name: string) => boolean,
  ) {}

  translate(expr: Expr | undefined): Node {
    const at = this.skipSpaces(this.positions[String(expr?.id)] ?? 0);
    const { exprKind } = expr ?? {};
    switch (exprKind?.case) {
      case "constExpr":
        return constant(at, exprKind.value.constantKind);
      case "identExpr":
        return identifier(at, exprKind.value.name.replace(/^\./, ""));
      case "selectExpr": {
        const name = expr && dottedName(expr);
        if (name && this.isDottedName(name)) return identifier(at, name);
        const { operand, field, testOnly } = exprKind.value;
        const access = testOnly ? "@has" : this.takesMarkAfter(at) ? "@optSelect" : "@select";
        return call(at, access, this.translate(operand), text(at, field));
      }
      case "callExpr":
        return this.translateCall(at, exprKind.value.function, exprKind.value.target, exprKind.value.args);
      case "listExpr": {
        const items = exprKind.value.elements.map((element) => this.translate(element));
        return this.listOf(at, items, items, (item) => item);
      }
      case "structExpr": {
        const { messageName, entries } = exprKind.value;
        if (messageName)
          throw new CompileError(`undeclared reference to '${messageName}' (in container '')`, at);
        const keys = entries.map(({ keyKind }) => this.translate(keyKind.value as Expr));
        const values = entries.map(({ value }) => this.translate(value));
        return call(
          at,
          "@map",
          this.listOf(at, keys, values, (value, index) => list(at, keys[index] as Node, value)),
        );
      }
      case "comprehensionExpr": {
        const { iterVar, iterRange, accuInit, loopCondition, loopStep, result } = exprKind.value;
        return {
          kind: "loop",
          offset: at,
          variable: iterVar,
          range: this.translate(iterRange),
          initial: this.translate(accuInit),
          condition: this.translate(loopCondition),
          step: this.translate(loopStep),
          result: this.translate(result),
        };
      }
      default:
        throw new CompileError("Syntax error: unsupported expression", at);
    }
  }

  private translateCall(at: number, name: string, target: Expr | undefined, operands: Expr[]): Node {
    const args = operands.map((operand) => this.translate(operand));
    const [first, second] = args;
    if (name === "_[_]") return call(at, this.takesMarkAfter(at) ? "@optIndex" : "@index", ...args);
    // `map` and `filter` would otherwise copy their result for each item.
    if (
      first?.kind === "identifier" &&
      first.name === ACCUMULATOR &&
      second?.kind === "list" &&
      name === "_+_"
    ) {
      return call(at, "@append", first, ...second.items);
    }
    const prefix = target && dottedName(target);
    if (!target) return call(at, name, ...args);
    if (prefix && this.isDottedName(`${prefix}.${name}`)) {
      return call(this.source.lastIndexOf(prefix, at), `${prefix}.${name}`, ...args);
    }
    const all = [this.translate(target), ...args];
    return optionalMacro(at, name, all) ?? twoVariableMacro(at, name, all) ?? methodCall(at, name, ...all);
  }

  /** Builds a list with an item for each value. A value whose head has a mark is an optional, and may give none. */
  private listOf(
    at: number,
    heads: Node[],
    values: Node[],
    itemOf: (value: Node, index: number) => Node,
  ): Node {
    const isOptional = heads.map((head) => this.takesMarkBefore(startOf(head)));
    if (!isOptional.includes(true)) return list(at, ...values.map(itemOf));
    const optionals = values.map((value, index) =>
      isOptional[index]
        ? (optionalMacro(at, "optMap", [
            value,
            identifier(at, "@item"),
            itemOf(identifier(at, "@item"), index),
          ]) as Node)
        : call(at, "optional.of", itemOf(value, index)),
    );
    return call(at, "optional.unwrap", list(at, ...optionals));
  }

  private skipSpaces(offset: number): number {
    let at = offset;
    while (/\s/.test(this.source[at] ?? "") || this.marks.has(at)) at++;
    return at;
  }

  private takesMarkAfter(offset: number): boolean {
    let at = offset + 1;
    while (/\s/.test(this.source[at] ?? "")) at++;
    return this.marks.delete(at);
  }

  private takesMarkBefore(offset: number): boolean {
    let at = offset - 1;
    while (/[\s(]/.test(this.source[at] ?? "")) at--;
    return this.marks.delete(at);
  }
}

function parseWithLibrary(source: string): ReturnType<typeof parse> {
  try {
    // A comment must end with a new line.
    return parse(`${source}\n`);
  } catch (error) {
    const { rawMessage, location } = error as {
      rawMessage?: string;
      location?: { start: { offset: number } };
    };
    const offset = Math.min(location?.start.offset ?? 0, source.length);
    throw new CompileError(`Syntax error: ${rawMessage ?? String(error)}`, offset);
  }
}

/** `isDottedName` recognises the variables, types and functions whose names have a dot. Throws a CompileError. */
export function parseExpression(source: string, isDottedName: (name: string) => boolean): Node {
  const marks = new Set<number>();
  const characters = source.split("");
  for (const { index, groups } of source.matchAll(OPTIONAL_MARK)) {
    if (groups?.opening === undefined) continue;
    marks.add(index + groups.opening.length);
    characters[index + groups.opening.length] = " ";
  }
  const { expr, sourceInfo } = parseWithLibrary(characters.join(""));
  const node = new Translator(source, sourceInfo?.positions ?? {}, marks, isDottedName).translate(expr);
  const [stray] = marks;
  if (stray !== undefined) throw new CompileError("Syntax error: unexpected '?'", stray);
  return node;
}
