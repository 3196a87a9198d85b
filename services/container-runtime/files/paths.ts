export const partsOf = (path: string): string[] => path.split("/").filter((part) => part && part !== ".");

/** Whether `path` is `folder` or lies within it. Both must be absolute and normalized. */
export const isWithin = (path: string, folder: string): boolean =>
  path === folder || path.startsWith(folder === "/" ? "/" : `${folder}/`);
