import { hash } from 'node:crypto';
import { RookeryError } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { TranscriptRecord } from '../protocol/record.js';
import type { TurnOrder } from '../protocol/turn.js';

/** A session's latest turns whose callers chose their ids, each with the number of its last record. Oldest first. */
export type NamedTurns = ReadonlyMap<string, number>;

/** A caller that sends the conversation itself may end two different ones with the same words. */
export function digestOf({ content, output, history = [] }: TurnOrder): string {
  return hash('sha256', JSON.stringify([content, output?.schema, ...history]), 'base64url').slice(0, 16);
}

/** Adds those of `records`, the first of which is number `from`. */
export function withNamedTurns(
  known: NamedTurns | undefined,
  records: readonly TranscriptRecord[],
  from: number,
): NamedTurns | undefined {
  if (!records.some(({ digest, namedTurns }) => digest || namedTurns)) return known;
  let named = new Map(known);
  records.forEach(({ turn, digest, namedTurns }, at) => {
    if (namedTurns) named = new Map(namedTurns);
    if (digest) named.set(turn, from + at);
  });
  return named.size > LIMITS.namedTurns ? new Map([...named].slice(-LIMITS.namedTurns)) : named;
}

/** Throws unless the turn that made `latest` is this one, and has ended or can go on. */
export function checkRepeat(order: TurnOrder, latest: TranscriptRecord, isLastRecord: boolean): void {
  if (order.isNamed && latest.digest !== digestOf(order)) {
    throw new RookeryError(
      'DUPLICATE_ID',
      `Turn id '${order.id}' was used for another message. Give this one its own.`,
    );
  }
  if (!latest.ending && !isLastRecord) {
    throw new RookeryError(
      'WORKER_CRASHED',
      `Turn '${order.id}' was cut off after it began a 'write' call, and its session has gone on since. It is not run again.`,
    );
  }
}
