/** One cause of a 422. It prints as `field: message`. */
export interface FieldError {
  /** Such as `FieldValueInvalid`. */
  readonly reason: string;
  readonly field: string;
  /** Such as `Invalid value: -1: must be greater than or equal to 0`. */
  readonly message: string;
}

const withDetail = (text: string, detail: string): string => (detail ? `${text}: ${detail}` : text);

export const invalid = (field: string, value: unknown, detail: string): FieldError => ({
  reason: "FieldValueInvalid",
  field,
  message: withDetail(`Invalid value: ${JSON.stringify(value ?? null)}`, detail),
});

export const required = (field: string, detail = ""): FieldError => ({
  reason: "FieldValueRequired",
  field,
  message: withDetail("Required value", detail),
});

export const forbidden = (field: string, detail: string): FieldError => ({
  reason: "FieldValueForbidden",
  field,
  message: withDetail("Forbidden", detail),
});
