import type { Outcome, RookeryError, Runtime } from '../index.js';
import { failureOf } from '../operations/failure.js';
import { hintFor } from '../protocol/options.js';
import { SSE_KEEP_ALIVE, sseFrame } from '../protocol/sse.js';
import { EVENT_NAMES, type RuntimeEventName } from '../supervisor/event-bus.js';
import type { Exchange } from './exchange.js';
import { Refusal } from './guard.js';
import { SseStream } from './sse-stream.js';

interface Entry {
  seq: number;
  type: string;
  agentId: string | undefined;
  sessionId: string | undefined;
  frame: string;
}

interface Reader {
  stream: SseStream;
  wants(entry: Entry): boolean;
}

type Event = { agentId?: string; sessionId?: string; outcome?: Outcome; error?: RookeryError };

/** How much is kept for a reader that reconnects, and for how long after the last has left. */
const KEPT_BYTES = 2 ** 21;
const LINGER_MS = 60_000;

function filterOf({ request }: Exchange): Reader['wants'] {
  const unknown = Object.keys(request.query()).find((name) => !['types', 'agent', 'session'].includes(name));
  if (unknown) throw new Refusal(400, 'INVALID_OPTION', 'The filters are types, agent and session.');
  const listOf = (name: string) => request.queries(name)?.flatMap((list) => list.split(',').map((item) => item.trim()));
  const [types, agents, sessions] = [listOf('types'), listOf('agent'), request.queries('session')];
  const stray = types?.find((type) => !EVENT_NAMES.includes(type as RuntimeEventName));
  if (stray !== undefined)
    throw new Refusal(400, 'INVALID_OPTION', `There is no such event. ${hintFor(stray, EVENT_NAMES, 'events')}`);
  const allows = (list: string[] | undefined, value = ''): boolean => !list || list.includes(value);
  return ({ type, agentId, sessionId }) =>
    allows(types, type) && allows(agents, agentId) && allows(sessions, sessionId);
}

/** `GET /events`. It listens to the runtime only while someone reads, or may be about to reconnect. */
export class EventFeed {
  readonly #runtime: Runtime;
  readonly #maxBacklogBytes: number;
  readonly #readers = new Set<Reader>();
  readonly #listeners = EVENT_NAMES.map((type) => [type, (event: object) => this.#publish(type, event)] as const);
  #kept: Entry[] = [];
  #keptBytes = 0;
  #seq = 0;
  #isListening = false;
  #linger: NodeJS.Timeout | undefined;

  constructor(runtime: Runtime, maxBacklogBytes = 8 * 2 ** 20) {
    this.#runtime = runtime;
    this.#maxBacklogBytes = maxBacklogBytes;
  }

  subscribe(exchange: Exchange): Response {
    const wants = filterOf(exchange);
    const reader: Reader = { wants, stream: new SseStream(exchange.reply, { onClose: () => this.#leave(reader) }) };
    this.#listen();
    this.#readers.add(reader);
    reader.stream.write(SSE_KEEP_ALIVE + this.#missedSince(exchange.request.header('last-event-id'), wants));
    return reader.stream.response;
  }

  close(): void {
    for (const { stream } of this.#readers)
      stream.end(sseFrame({ message: 'The server is closing.' }, { event: 'closing' }));
    this.#readers.clear();
    this.#stopListening();
  }

  #missedSince(lastId: string | undefined, wants: Reader['wants']): string {
    if (lastId === undefined) return '';
    const last = Number(lastId);
    const isWhole = last >= this.#seq - this.#kept.length && last <= this.#seq;
    const gap = isWhole
      ? ''
      : sseFrame({ message: 'Some events since that one are no longer kept.' }, { event: 'gap' });
    return this.#kept.reduce(
      (frames, entry) => (entry.seq > last && wants(entry) ? frames + entry.frame : frames),
      gap,
    );
  }

  #publish(type: string, event: Event): void {
    const { agentId, sessionId, outcome, error } = event;
    const seq = ++this.#seq;
    // A host's schema may have made `output` a value that JSON cannot hold. `reply` has its JSON.
    const data = {
      seq,
      type,
      ...event,
      outcome: outcome && { ...outcome, output: undefined },
      error: error && failureOf(error),
    };
    const frame = sseFrame(data, { id: seq, event: type });
    const entry = { seq, type, agentId, sessionId, frame };
    this.#keep(entry);
    for (const reader of this.#readers) {
      if (!reader.wants(entry)) continue;
      if (reader.stream.backlog <= this.#maxBacklogBytes) reader.stream.write(frame);
      else {
        reader.stream.end(
          sseFrame({ message: 'This reader fell too far behind.', firstMissed: seq }, { event: 'dropped' }),
        );
        this.#leave(reader);
      }
    }
  }

  /** The older half goes at once, so that keeping one costs the same however many are kept. */
  #keep(entry: Entry): void {
    this.#kept.push(entry);
    this.#keptBytes += entry.frame.length;
    while (this.#keptBytes > KEPT_BYTES * 2) {
      for (const { frame } of this.#kept.splice(0, Math.ceil(this.#kept.length / 2))) this.#keptBytes -= frame.length;
    }
  }

  #listen(): void {
    clearTimeout(this.#linger);
    if (this.#isListening) return;
    this.#isListening = true;
    // Starting from the time in microseconds keeps the numbers rising across a pause or a restart, and shows the gap.
    this.#seq = Math.max(this.#seq + 1, Date.now() * 1000);
    for (const [type, listener] of this.#listeners) this.#runtime.events.on(type, listener);
  }

  #leave(reader: Reader): void {
    if (this.#readers.delete(reader) && this.#readers.size === 0) {
      this.#linger = setTimeout(() => this.#stopListening(), LINGER_MS).unref();
    }
  }

  #stopListening(): void {
    clearTimeout(this.#linger);
    this.#isListening = false;
    this.#kept = [];
    this.#keptBytes = 0;
    for (const [type, listener] of this.#listeners) this.#runtime.events.off(type, listener);
  }
}
