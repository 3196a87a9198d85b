export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** A system error's code, such as `ENOENT`. */
export const errnoOf = (error: unknown): string | undefined =>
  (error as NodeJS.ErrnoException | undefined)?.code;

/** Bad input or set-up. Its message is all that the user needs, so it is shown with no stack. */
export class UserError extends Error {}
