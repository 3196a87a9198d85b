// Typed definitions of functions, and the opaque types that the CEL library has no way to declare.
import {
  celError,
  celList,
  celMap,
  CelScalar,
  isCelList,
  listType,
  objectType,
  type CelFunc,
  type CelResult,
  type CelType,
  type CelValue,
} from "@bufbuild/cel";

/** A type of a parameter or result. `T` is how an implementation sees its values. */
export interface ValueType<T> {
  readonly celType: CelType;
  accepts(value: CelValue): boolean;
  unwrap(value: CelValue): T;
  wrap(content: T): CelValue;
}

const scalar = <T extends CelValue>(celType: CelType, jsType?: string): ValueType<T> => ({
  celType,
  accepts: (value) => jsType === undefined || typeof value === jsType,
  unwrap: (value) => value as T,
  wrap: (content) => content,
});

export const ANY = scalar<CelValue>(CelScalar.DYN);
export const BOOL = scalar<boolean>(CelScalar.BOOL, "boolean");
export const INT = scalar<bigint>(CelScalar.INT, "bigint");
export const DOUBLE = scalar<number>(CelScalar.DOUBLE, "number");
export const STRING = scalar<string>(CelScalar.STRING, "string");
export const LIST: ValueType<readonly CelValue[]> = {
  celType: listType(CelScalar.DYN),
  accepts: isCelList,
  unwrap: (value) => (isCelList(value) ? [...value] : []),
  wrap: (items) => celList(items),
};

interface OpaqueValue {
  readonly type: OpaqueType<unknown>;
  readonly content: unknown;
}

const opaqueValues = new WeakMap<object, OpaqueValue>();

export const opaqueValueOf = (value: CelValue): OpaqueValue | undefined =>
  typeof value === "object" && value !== null ? opaqueValues.get(value) : undefined;

/** A type such as Quantity. The library passes each of its values around as an empty map. */
export class OpaqueType<T> implements ValueType<T> {
  readonly celType: CelType;

  constructor(
    name: string,
    private readonly options: { equals?(a: T, b: T): boolean } = {},
  ) {
    this.celType = objectType(name);
  }

  accepts(value: CelValue): boolean {
    return opaqueValueOf(value)?.type === this;
  }

  unwrap(value: CelValue): T {
    return opaqueValueOf(value)?.content as T;
  }

  wrap(content: T): CelValue {
    const carrier = celMap(new Map());
    opaqueValues.set(carrier, { type: this, content });
    return carrier;
  }

  equals(a: T, b: T): boolean {
    return this.options.equals ? this.options.equals(a, b) : a === b;
  }
}

type ValueTypes<A extends unknown[]> = { [K in keyof A]: ValueType<A[K]> };

function overload<A extends unknown[], R>(
  isMethod: boolean,
  name: string,
  parameters: readonly [...ValueTypes<A>],
  result: ValueType<R>,
  implementation: (...args: A) => R,
): CelFunc {
  const types = parameters as readonly ValueType<unknown>[];
  const declared = types.map(({ celType }) => celType);
  const target = isMethod ? declared.shift() : undefined;
  function call(_id: number, receiver: CelValue | undefined, args: CelValue[]): CelResult | undefined {
    const values = receiver === undefined ? args : [receiver, ...args];
    if (isMethod !== (receiver !== undefined) || values.length !== types.length) return undefined;
    if (!values.every((value, index) => types[index]?.accepts(value))) return undefined;
    try {
      const contents = values.map((value, index) => types[index]?.unwrap(value));
      return result.wrap(implementation(...(contents as unknown as A)));
    } catch (error) {
      return celError(error);
    }
  }
  // An overload replaces the library's own if it has the same id.
  const id = `${target ? `${target.name}.` : ""}${name}(${declared.map((type) => type.name).join(",")})`;
  return { id, name, target, arguments: declared, result: result.celType, call } as unknown as CelFunc;
}

/** Defines `name(a, b)`. The implementation fails by throwing. */
export const func = <A extends unknown[], R>(
  name: string,
  parameters: readonly [...ValueTypes<A>],
  result: ValueType<R>,
  implementation: NoInfer<(...args: A) => R>,
): CelFunc => overload(false, name, parameters, result, implementation);

/** Defines `a.name(b)`. The receiver is the first parameter. */
export const method = <A extends unknown[], R>(
  name: string,
  parameters: readonly [...ValueTypes<A>],
  result: ValueType<R>,
  implementation: NoInfer<(...args: A) => R>,
): CelFunc => overload(true, name, parameters, result, implementation);

/** Whether a parser accepts its input, for functions such as `isURL`. */
export function succeeds(parse: () => unknown): boolean {
  try {
    parse();
    return true;
  } catch {
    return false;
  }
}

/** Defines the three comparisons of an ordered opaque type. */
export const comparisons = <T>(type: ValueType<T>, compare: (a: T, b: T) => number): CelFunc[] => [
  method("compareTo", [type, type], INT, (a, b) => BigInt(Math.sign(compare(a, b)))),
  method("isLessThan", [type, type], BOOL, (a, b) => compare(a, b) < 0),
  method("isGreaterThan", [type, type], BOOL, (a, b) => compare(a, b) > 0),
];
