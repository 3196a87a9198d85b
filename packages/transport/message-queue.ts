/** The messages of one direction of a call, for one reader. */
export class MessageQueue<T> {
  private readonly messages: T[] = [];
  private ending: { readonly error?: Error } | undefined;
  private wakeReader: (() => void) | undefined;

  /** `onEmpty` is called each time that the reader has taken every message, and asks for another. */
  constructor(private readonly onEmpty?: () => void) {}

  get length(): number {
    return this.messages.length;
  }

  push(message: T): void {
    if (this.ending) return;
    this.messages.push(message);
    this.wakeReader?.();
  }

  /** The reader gets the messages that are queued, and then the error, if there is one. */
  end(error?: Error): void {
    this.ending ??= { error };
    this.wakeReader?.();
  }

  /** The reader gets the error next, and none of the messages that are queued. */
  abort(error: Error): void {
    this.messages.length = 0;
    this.ending = { error };
    this.wakeReader?.();
  }

  /** `onLeave` is called when the reader's loop ends, for any reason. */
  async *read(onLeave?: () => void): AsyncGenerator<T, void> {
    try {
      for (;;) {
        if (this.messages.length > 0) yield this.messages.shift() as T;
        else if (this.ending) break;
        else await this.untilChanged();
      }
    } finally {
      onLeave?.();
    }
    if (this.ending.error) throw this.ending.error;
  }

  private untilChanged(): Promise<void> {
    return new Promise((resolve) => {
      this.wakeReader = resolve;
      this.onEmpty?.();
    });
  }
}
