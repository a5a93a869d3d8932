import { RookeryError } from '../protocol/errors.js';
import type { TurnContext } from '../turn/context.js';
import { SessionConflict, type TurnJournal } from './journal.js';

export interface Approach {
  load(): Promise<TurnJournal>;
  /** The journal whose commit another writer has just beaten. */
  lost: TurnJournal | undefined;
  /** It need not wait for another replica's run of this same turn. Only a first start may, or two would take turns at it. */
  takesOver: boolean;
}

/**
 * Opens a stored session at a point where this turn may write, which is not inside another replica's open turn. A turn
 * that has met a rival claims its place before it calls the model, so it does not lose a second run to a faster one.
 */
export async function takePlace(turn: TurnContext, { load, lost, takesOver }: Approach): Promise<TurnJournal> {
  const { order } = turn;
  for (let previous = lost; ;) {
    const journal = await load();
    const { open, length, tail } = journal.transcript;
    // With its commits deleted, the turn would start afresh and repeat its `write` calls. So would a caller that tries
    // again after STORE_FAILED.
    if (previous?.latest && !journal.latest) {
      const session = `Session '${order.sessionId}' of agent '${order.agentId}'`;
      throw new RookeryError('CANCELLED', `${session} was deleted while this turn ran.`);
    }
    // A store that refuses a commit with no rival in sight would refuse it for ever.
    const hasNoRival = lost?.transcript.length === length && lost.transcript.tail === tail;
    if (hasNoRival) throw new SessionConflict(order);
    if (!order.isShared || journal.latest?.ending || (!previous && !open)) return journal;

    previous = journal;
    const isOwn = open?.turn === order.id && (takesOver || open.replica === (await journal.claimant?.())?.replica);
    if (open && !isOwn && (await turn.ask('vacancy', undefined)) !== length) {
      takesOver = false;
      lost = undefined;
    } else if (turn.cancellation.reason || (await journal.claim())) return journal;
    else lost = journal;
  }
}
