// Finds unknown names and fields, and calls that no overload takes. Whatever it cannot work out is a `dyn`, and is
// checked during evaluation. Messages follow checker/errors.go in google/cel-go.
import type { CelFunc } from "@bufbuild/cel";
import { DYN, type CelType } from "../cel-engine.ts";
import { ACCUMULATOR, CompileError, type Node } from "./syntax.ts";

type Call = Extract<Node, { kind: "call" }>;
type Scope = ReadonlyMap<string, CelType>;

const BOOL = { name: "bool" };
const OPTIONAL = "optional_type";

const CONSTANT_TYPES = new Map([
  ["boolValue", "bool"],
  ["int64Value", "int"],
  ["uint64Value", "uint"],
  ["doubleValue", "double"],
  ["stringValue", "string"],
  ["bytesValue", "bytes"],
]);

/** The identifiers that name a type. */
export const TYPE_NAMES: ReadonlySet<string> = new Set([
  ...CONSTANT_TYPES.values(),
  ...["list", "map", "null_type", "type", "google.protobuf.Duration", "google.protobuf.Timestamp"],
]);

const optionalOf = (element: CelType): CelType => ({ name: OPTIONAL, element });
const listOf = (element: CelType): CelType => ({ name: "list", element });

const fits = (type: CelType, wanted: { readonly name: string }): boolean =>
  type.name === wanted.name || type.name === "dyn" || wanted.name === "dyn";

/** Returns a type that covers both. */
function commonType(a: CelType, b: CelType): CelType {
  if (a === b) return a;
  if (a.name !== b.name || a.field) return DYN;
  return { name: a.name, element: a.element && b.element && commonType(a.element, b.element) };
}

function typeName({ name, element = DYN }: CelType): string {
  if (name === "map") return `map(string, ${typeName(element)})`;
  if (name === "list" || name === OPTIONAL) return `${name}(${typeName(element)})`;
  return name.replace(/^google\.protobuf\.(\w+)$/, (_all, short: string) => short.toLowerCase());
}

export class Checker {
  /** The declared variables that the expression reads. */
  readonly uses = new Set<string>();
  readonly errors: CompileError[] = [];
  readonly types = new Map<Node, CelType>();

  constructor(
    private readonly source: string,
    private readonly variables: Scope,
    private readonly overloadsOf: (name: string) => Iterable<CelFunc> | undefined,
  ) {}

  /** Returns the node's type. `locals` holds the variables of enclosing macros. */
  check(node: Node, locals: Scope = new Map()): CelType {
    const type = this.typeOf(node, locals);
    this.types.set(node, type);
    return type;
  }

  private typeOf(node: Node, locals: Scope): CelType {
    switch (node.kind) {
      case "constant":
        return { name: CONSTANT_TYPES.get(node.value.case ?? "") ?? "dyn" };
      case "identifier":
        return locals.get(node.name) ?? this.checkGlobal(node.name, node.offset);
      case "list": {
        const [first = DYN, ...others] = node.items.map((item) => this.check(item, locals));
        return listOf(others.reduce(commonType, first));
      }
      case "bind":
        return this.check(node.body, new Map(locals).set(node.name, this.check(node.value, locals)));
      case "loop":
        return this.checkLoop(node, locals);
      case "call":
        return this.checkCall(
          node,
          node.args.map((arg) => this.check(arg, locals)),
        );
    }
  }

  /** Notes an error. The faulty part counts as a `dyn`, so that it causes no further errors. */
  private fail(message: string, offset: number): CelType {
    this.errors.push(new CompileError(message, offset));
    return DYN;
  }

  private checkGlobal(name: string, offset: number): CelType {
    const type = this.variables.get(name);
    if (type) this.uses.add(name);
    else if (!TYPE_NAMES.has(name)) {
      return this.fail(`undeclared reference to '${name}' (in container '')`, offset);
    }
    return type ?? { name: "type" };
  }

  private checkLoop(node: Extract<Node, { kind: "loop" }>, locals: Scope): CelType {
    const range = this.check(node.range, locals);
    if (!["list", "map", "dyn"].includes(range.name)) {
      const why = `expression of type '${typeName(range)}' cannot be range of a comprehension (must be list, map, or dynamic)`;
      return this.fail(why, node.range.offset);
    }
    const inner = new Map(locals).set(ACCUMULATOR, this.check(node.initial, locals));
    inner.set(node.variable, (range.name === "list" && range.element) || DYN);
    return this.check(node.result, inner.set(ACCUMULATOR, this.check(node.step, inner)));
  }

  private checkCall(node: Call, args: CelType[]): CelType {
    const [first = DYN, second = DYN, third = DYN] = args;
    switch (node.name) {
      case "@select":
      case "@optSelect":
      case "@index":
      case "@optIndex":
      case "@has":
        return this.checkAccess(node, first);
      case "_&&_":
      case "_||_": {
        const wrong = args.findIndex((arg) => !fits(arg, BOOL));
        if (wrong < 0) return BOOL;
        const why = `expected type 'bool' but found '${typeName(args[wrong] ?? DYN)}'`;
        return this.fail(why, node.args[wrong]?.offset ?? node.offset);
      }
      case "_?_:_":
        if (!fits(first, BOOL) || !fits(second, third)) return this.noOverload(node, args);
        return commonType(second, third);
      case "_==_":
      case "_!=_":
        if (!fits(first, second)) return this.noOverload(node, args);
        return BOOL;
      case "@not_strictly_false":
        return BOOL;
      case "@append":
        return listOf(second);
      case "optional.of":
        return optionalOf(first);
      default: {
        const result = this.checkOverloads(node, args);
        return node.name === "value" && first.name === OPTIONAL ? (first.element ?? DYN) : result;
      }
    }
  }

  private checkAccess(node: Call, operand: CelType): CelType {
    const isOptional = operand.name === OPTIONAL;
    const holder = isOptional ? (operand.element ?? DYN) : operand;
    const [, key] = node.args;
    const isIndex = node.name === "@index" || node.name === "@optIndex";
    const offset = node.name === "@has" ? this.source.indexOf("(", node.offset) : node.offset;
    let type = holder.element ?? DYN;
    if (holder.field && key?.kind === "constant" && key.value.case === "stringValue") {
      const field = holder.field(key.value.value);
      if (!field) return this.fail(`undefined field '${key.value.value}'`, offset);
      type = field;
    } else if (!["dyn", "map", ...(isIndex ? ["list", "object"] : [])].includes(holder.name)) {
      return this.fail(`type '${typeName(holder)}' does not support field selection`, offset);
    }
    if (node.name === "@has") return BOOL;
    if (isOptional || node.name.startsWith("@opt")) return optionalOf(type);
    return type;
  }

  private checkOverloads(node: Call, args: CelType[]): CelType {
    const overloads = this.overloadsOf(node.name);
    if (!overloads) {
      return this.fail(`undeclared reference to '${node.name}' (in container '')`, this.offsetOf(node));
    }
    const results = [...overloads].flatMap(({ target, arguments: parameters, result }): CelType[] => {
      const wanted = target ? [target, ...parameters] : parameters;
      const applies =
        node.isMethod === Boolean(target) &&
        wanted.length === args.length &&
        wanted.every((parameter, index) => fits(args[index] ?? DYN, parameter));
      return applies ? [{ name: result.name }] : [];
    });
    if (results.length === 0) return this.noOverload(node, args);
    return results.reduce(commonType);
  }

  private noOverload(node: Call, args: CelType[]): CelType {
    const names = args.map(typeName);
    const signature = `${node.isMethod ? `${names.shift()}.` : ""}(${names.join(", ")})`;
    const why = `found no matching overload for '${node.name}' applied to '${signature}'`;
    return this.fail(why, this.offsetOf(node));
  }

  /** An error points at an operator, or at a function's opening parenthesis. */
  private offsetOf({ name, offset }: Call): number {
    return /^[a-z]/i.test(name) ? Math.max(offset, this.source.indexOf("(", offset)) : offset;
  }
}
