import { RookeryError } from './errors.js';
import type { Message } from './message.js';
import type { Ending, Progress } from './turn.js';

const FORMAT = 1;

/** Names the replica that is running a turn, so that others can ask whether it still is. */
export interface Claim {
  replica: string;
  number: number;
  /** How long it may show no sign of life. */
  leaseMs: number;
}

/** One commit to a transcript: a whole turn, part of one, or messages that the host appended. */
export interface TranscriptRecord {
  /** The turn's id. It makes each record's text unique. */
  turn: string;
  messages: Message[];
  progress?: Progress | undefined;
  /** Set in a turn's last record. */
  ending?: Ending | undefined;
  /**
   * In a store that replicas may share, set in a turn's other records: nobody else may write next. A record with a
   * claim and no `progress` only takes the turn's place.
   */
  claim?: Claim | undefined;
  /** A server refused these messages. They are kept, but sending them again would fail every later turn. */
  refused?: true | undefined;
  /** Set by a compaction: what the model is shown in place of all messages so far, this record's included. */
  compacted?: Message[] | undefined;
  /** The number of the latest record with `compacted`, which is where a turn starts to read. */
  windowStart?: number | undefined;
  /** Set for a turn whose caller chose its id: a hash of what was asked. */
  digest?: string | undefined;
  /** Set with `compacted`: the latest such turns before this record, each with the number of its last record. */
  namedTurns?: [id: string, seq: number][] | undefined;
}

export function encodeRecord(record: TranscriptRecord): string {
  return JSON.stringify({ format: FORMAT, ...record });
}

export function decodeRecord(text: string): TranscriptRecord {
  let record: TranscriptRecord & { format: number };
  try {
    record = JSON.parse(text);
  } catch (cause) {
    throw new RookeryError('STORE_FAILED', 'The store returned a record that Rookery did not write.', { cause });
  }
  if (record?.format === FORMAT) return record;
  throw new RookeryError(
    'STORE_FAILED',
    `This session has a record in format ${record?.format}, and this Rookery reads format ${FORMAT}. Upgrade Rookery.`,
  );
}
