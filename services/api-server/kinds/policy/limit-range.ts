// Upstream: pkg/apis/core/validation/validation.go and pkg/apis/core/v1/defaults.go.
import { compareQuantities, toMillis } from "#kube/quantity";
import type { LimitRange, LimitRangeItem, Mutable } from "#kube/types";
import { forbidden, invalid, required } from "../../errors/field-errors.ts";
import type { KindRules } from "../kind-rules.ts";
import { createdAtColumn, nameColumn } from "../printing.ts";
import { firstStated, roundUpResources } from "../quantities.ts";
import { each, formatted, unique, type Errors } from "../validation/fields.ts";
import { qualifiedName } from "../validation/formats.ts";
import { checkContainerResourceName, checkResourceName } from "../validation/resources.ts";

const LISTS = ["max", "min", "default", "defaultRequest", "maxLimitRequestRatio"] as const;
const TITLES = { min: "min", max: "max", default: "default", defaultRequest: "default request" };

/** Pairs in which the first may not exceed the second, and which of them is blamed if it does. */
const ORDER = [
  ["min", "max", "min"],
  ["min", "defaultRequest", "defaultRequest"],
  ["defaultRequest", "max", "defaultRequest"],
  ["defaultRequest", "default", "defaultRequest"],
  ["min", "default", "default"],
  ["default", "max", "default"],
] as const;

function setItemDefaults(item: Mutable<LimitRangeItem>): void {
  roundUpResources(...LISTS.map((list) => item[list]));
  if (item.type !== "Container") return;
  item.default = firstStated(item.default, item.max);
  item.defaultRequest = firstStated(item.defaultRequest, item.default, item.min);
}

function* checkBounds(path: string, item: LimitRangeItem): Errors {
  for (const [lower, upper, blamed] of ORDER) {
    for (const [name, low] of Object.entries(item[lower] ?? {})) {
      const high = new Map(Object.entries(item[upper] ?? {})).get(name);
      if (high === undefined || compareQuantities(low, high) <= 0) continue;
      const upperTitle = lower === "defaultRequest" && upper === "default" ? "default limit" : TITLES[upper];
      const rule = `${TITLES[lower]} value ${low} is greater than ${upperTitle} value ${high}`;
      // For a default that is out of bounds, Kubernetes shows the bound.
      const shownForDefault = lower === "min" ? low : high;
      yield invalid(
        `${path}.${blamed}[${name}]`,
        blamed === "default" ? shownForDefault : item[blamed]?.[name],
        rule,
      );
    }
  }
  for (const [name, ratio] of Object.entries(item.maxLimitRequestRatio ?? {})) {
    const at = `${path}.maxLimitRequestRatio[${name}]`;
    if (compareQuantities(ratio, "1") < 0) yield invalid(at, ratio, `ratio ${ratio} is less than 1`);
    const [min, max] = [item.min, item.max].map((list) => new Map(Object.entries(list ?? {})).get(name));
    const widest = min && max ? toMillis(max) / toMillis(min) : Infinity;
    if (toMillis(ratio) / 1000 > widest) {
      yield invalid(at, ratio, `ratio ${ratio} is greater than max/min = ${widest.toFixed(6)}`);
    }
  }
}

function* checkItem(path: string, item: LimitRangeItem): Errors {
  const { type = "" } = item;
  if (qualifiedName(type).length > 0) yield* formatted(`${path}.type`, type, qualifiedName);
  else if (!["Pod", "Container", "PersistentVolumeClaim"].includes(type) && !type.includes("/")) {
    yield invalid(`${path}.type`, type, "must be a standard limit type or fully qualified");
  }
  const checkName = type === "Pod" || type === "Container" ? checkContainerResourceName : checkResourceName;
  for (const list of LISTS) {
    if (type === "Pod" && list.startsWith("default") && item[list]) {
      yield forbidden(`${path}.${list}`, "may not be specified when `type` is 'Pod'");
    } else for (const name in item[list]) yield* checkName(`${path}.${list}[${name}]`, name);
  }
  if (type === "PersistentVolumeClaim" && !item.min?.storage && !item.max?.storage) {
    yield required(
      `${path}.limits`,
      "either minimum or maximum storage value is required, but neither was provided",
    );
  }
  yield* checkBounds(path, item);
}

export const limitRangeRules: KindRules<LimitRange> = {
  allowsCreateOnUpdate: true,
  setDefaults: ({ spec }) => spec.limits?.forEach(setItemDefaults),
  validate({ spec }) {
    const types = new Set();
    return [
      ...each("spec.limits", spec.limits, (at, item) => [
        ...unique(`${at}.type`, item.type, types),
        ...checkItem(at, item),
      ]),
    ];
  },
  columns: [nameColumn, createdAtColumn],
};
