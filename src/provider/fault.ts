import type { FailureKind } from '../protocol/model.js';

/** What went wrong with a reply. It may hold secrets that the server echoed: only `explain` makes it fit to show. */
export class Fault {
  /** Completes the sentence "The server …". */
  readonly summary: string;
  /** Absent when what the server said decides. */
  readonly kind: FailureKind | undefined;
  /** The server's own words, as text or parsed JSON. */
  readonly said: unknown;

  constructor(summary: string, kind: FailureKind | undefined, said?: unknown) {
    this.summary = summary;
    this.kind = kind;
    this.said = said;
  }
}

/** An error that came inside a reply whose status was 200. */
export function reported(said: unknown): Fault {
  return new Fault('reported an error', undefined, said);
}
