import { randomUUID } from 'node:crypto';
import { RookeryError } from '../protocol/errors.js';
import { checkSessionId } from '../protocol/ids.js';
import type { Message } from '../protocol/message.js';
import { is, optionChecker } from '../protocol/options.js';
import { allPages, type ListOptions } from '../protocol/paging.js';
import { decodeRecord, encodeRecord } from '../protocol/record.js';
import type { SessionInfo } from '../protocol/store.js';
import { type AppendedMessage, toMessage } from './appended-message.js';
import { checkMessageSize } from './content.js';
import type { Fleet } from './fleet.js';
import { type Edit, SessionEdit } from './mail/session-edit.js';
import type { AgentRecord } from './registry.js';
import { readEnd } from './workspace/replica.js';

export interface MessagesOptions {
  /** Only this many, from the end. The rest of the session is not read. Default: all of them. */
  last?: number | undefined;
}

const RECORDS_A_PAGE = 512;
const checkMessagesOptions = optionChecker<MessagesOptions>('sessions.messages', { last: is.integer(1) });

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

  /** What has been committed, oldest first. An unknown session has none. */
  async messages(sessionId: string, options: MessagesOptions = {}): Promise<Message[]> {
    checkSessionId(sessionId);
    checkMessagesOptions(options);
    const { last = Infinity } = options;
    const pages: Message[][] = [];
    // From the end backwards. `end` is where the page read last began.
    for (let end: number | undefined, found = 0, limit = Math.min(last, RECORDS_A_PAGE); end !== 0 && found < last;) {
      try {
        const size = Math.min(limit, end ?? limit);
        const store = this.#fleet.storeFor(this.#agent);
        const { from, records } = await store.read(this.#agent.id, sessionId, (end ?? 0) - size, size);
        const messages = records.flatMap((text) => decodeRecord(text).messages);
        pages.push(messages);
        found += messages.length;
        end = from;
      } catch (error) {
        if ((error as RookeryError).code !== 'TOO_LARGE' || limit === 1) throw error;
        limit = Math.ceil(limit / 8);
      }
    }
    return pages.reverse().flat().slice(-last);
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
      for (let refusedAt = -1; ;) {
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
