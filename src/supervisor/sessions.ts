import { randomUUID } from 'node:crypto';
import { RookeryError } from '../protocol/errors.js';
import type { Message } from '../protocol/message.js';
import { decodeRecord, encodeRecord } from '../protocol/record.js';
import type { SessionInfo } from '../protocol/store.js';
import { type AppendedMessage, toMessage } from './appended-message.js';
import { checkMessageSize } from './content.js';
import type { Fleet } from './fleet.js';
import { checkSessionId } from './ids.js';
import { type Edit, SessionEdit } from './mail/session-edit.js';
import { allPages, type ListOptions } from './paging.js';
import type { AgentRecord } from './registry.js';
import { readEnd } from './workspace/replica.js';

const RECORDS_A_PAGE = 512;

/** An agent's stored conversations. */
export class Sessions {
  readonly #fleet: Fleet;
  readonly #agent: AgentRecord;

  /** @internal */
  constructor(fleet: Fleet, agent: AgentRecord) {
    this.#fleet = fleet;
    this.#agent = agent;
  }

  /** In order of id. */
  list(options: ListOptions = {}): Promise<SessionInfo[]> {
    return allPages(options, (page) => this.#fleet.storeFor(this.#agent).listSessions(this.#agent.id, page));
  }

  /** All that has been committed, oldest first. An unknown session has none. */
  async messages(sessionId: string): Promise<Message[]> {
    checkSessionId(sessionId);
    const pages: Message[][] = [];
    for (let from = 0, limit = RECORDS_A_PAGE; ; ) {
      try {
        const { records } = await this.#fleet.storeFor(this.#agent).read(this.#agent.id, sessionId, from, limit);
        pages.push(records.flatMap((text) => decodeRecord(text).messages));
        if (records.length < limit) return pages.flat();
        from += limit;
      } catch (error) {
        if ((error as RookeryError).code !== 'TOO_LARGE' || limit === 1) throw error;
        limit = Math.ceil(limit / 8);
      }
    }
  }

  /** Adds messages without running a turn, after the turns already sent to that session. */
  async append(sessionId: string, messages: AppendedMessage | readonly AppendedMessage[]): Promise<void> {
    const checked = [messages].flat().map(toMessage);
    if (checked.length === 0) return checkSessionId(sessionId);
    const size = Buffer.byteLength(JSON.stringify(checked));
    checkMessageSize(size);
    const { store, replica } = this.#fleet.workspace;
    const { id } = this.#agent;
    await this.#edit(sessionId, size, async (signal) => {
      for (let refusedAt = -1; ; ) {
        const { length, last } = await (replica?.vacancy(id, sessionId, signal) ?? readEnd(store, id, sessionId));
        if (length === refusedAt) {
          throw new RookeryError('STORE_FAILED', `The store refuses an append at the end of session '${sessionId}'.`);
        }
        const text = encodeRecord({ turn: randomUUID(), messages: checked, windowStart: last?.windowStart });
        if (await store.append(id, sessionId, length, [text])) return;
        signal.throwIfAborted();
        refusedAt = length;
      }
    });
  }

  /** Deletes a session, after the turns already sent to it. Resolves to whether it existed. */
  async delete(sessionId: string): Promise<boolean> {
    return this.#edit(sessionId, 0, () => this.#fleet.workspace.store.deleteSession(this.#agent.id, sessionId));
  }

  #edit<Result>(sessionId: string, size: number, edit: Edit<Result>): Promise<Result> {
    checkSessionId(sessionId);
    this.#fleet.checkAccepts(this.#agent);
    const { scheduler } = this.#fleet;
    const mail = new SessionEdit(scheduler, this.#agent, sessionId, size, edit);
    scheduler.accept(mail);
    return mail.outcome.promise;
  }
}
