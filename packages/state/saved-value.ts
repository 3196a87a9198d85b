import { readJsonFile, writePrivateFile } from "./state-folder.ts";

/** A value that outlasts the process that writes it. */
export interface SavedValue<T> {
  /** Returns undefined if nothing has been written. */
  read(): T | undefined;
  write(value: T): void;
}

export const savedInFile = <T>(path: string): SavedValue<T> => ({
  read: () => readJsonFile<T>(path),
  write: (value) => writePrivateFile(path, JSON.stringify(value)),
});
