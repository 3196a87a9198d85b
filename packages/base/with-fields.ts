/**
 * Returns `{ ...object, ...fields }`, for code that runs for every write. When a literal starts with a spread and then
 * adds a key, V8 makes a new hidden class each time. That takes ten times as long, and slows whatever reads the result.
 */
export const withFields = <T extends object, F extends object>(object: T, fields: F): T & F =>
  Object.assign({}, object, fields);
