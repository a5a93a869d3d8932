import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { fromErrorData, RookeryError } from '../../protocol/errors.js';
import type { Connection } from '../queue/connection.js';
import type { Answer, Order, Result } from '../queue/messages.js';
import { coded } from '../queue/redis.js';

/** Long enough for another node to take over from one that has died. */
const ANSWER_TIMEOUT_MS = 60_000;

/** `waiting`: no node has had the turn yet. `late`: it has ended. */
type Receipt = [status: 'sent' | 'waiting' | 'late' | 'full', index: number];

/** With `resultIfWaiting`, a turn that no node has had yet ends there and then. */
export function sendOrder(
  connection: Connection,
  ref: string,
  order: Order,
  resultIfWaiting?: Result,
): Promise<Receipt> {
  const result = resultIfWaiting ? JSON.stringify(resultIfWaiting) : '';
  return connection.run('order', ref, randomUUID(), JSON.stringify(order), result);
}

/** Resolves to whether the order was carried out. Few orders need an answer, so it is polled for and cannot be lost. */
export async function askNode(connection: Connection, ref: string, order: Order): Promise<boolean> {
  const [status, index] = await sendOrder(connection, ref, order);
  if (status === 'full') {
    throw new RookeryError('TOO_LARGE', 'The turn has been sent more than 128 MiB. Send the rest as another turn.');
  }
  if (status !== 'sent') return status === 'waiting';

  const deadline = performance.now() + ANSWER_TIMEOUT_MS;
  for (let waitMs = 2; performance.now() < deadline; waitMs = Math.min(waitMs * 2, 250)) {
    await sleep(waitMs);
    const [text, isOpen] = await coded(
      connection.redis.hmget(connection.key(`turn:${ref}`), `answer:${index}`, 'isOpen'),
    );
    if (!text && isOpen) continue;
    const answer: Answer = JSON.parse(text ?? 'false');
    if (typeof answer === 'boolean') return answer;
    throw fromErrorData(answer);
  }
  throw new RookeryError(
    'TIMEOUT',
    `The turn's node gave no answer in ${ANSWER_TIMEOUT_MS} ms, and may yet act on this. Check that a node is alive.`,
  );
}
