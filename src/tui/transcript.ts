import type { Message, Outcome, TurnEvent, UserMessage } from '../index.js';
import { count } from '../protocol/figures.js';
import type { Document } from './pager.js';
import { Passage } from './passage.js';
import { dim, type Style, styled, wrap } from './text.js';

interface Look {
  /** Before the first row. The rest are indented as far, so that text cannot pass for an entry of its own. */
  mark: string;
  markStyle?: Style;
  style?: Style;
  /** The rows that are shown until the person asks for all. */
  foldedRows?: number;
  /** It belongs to the entry above, with no blank row between. */
  isAttached?: true;
}

const LOOKS = {
  user: { mark: '› ', markStyle: 'cyan', style: 'bold' },
  reply: { mark: '● ' },
  reasoning: { mark: '∴ ', markStyle: 'dim', style: 'dim', foldedRows: 2 },
  call: { mark: '▸ ', markStyle: 'yellow', foldedRows: 2 },
  result: { mark: '  └ ', markStyle: 'dim', style: 'dim', foldedRows: 3, isAttached: true },
  failure: { mark: '  ✗ ', markStyle: 'red', style: 'red', foldedRows: 3, isAttached: true },
  notice: { mark: '! ', markStyle: 'yellow', style: 'yellow' },
  error: { mark: '✗ ', markStyle: 'red', style: 'red' },
} satisfies Record<string, Look>;

interface Entry {
  kind: keyof typeof LOOKS;
  text: Passage;
  /** The model call that it came from, while its turn runs. */
  step?: number | undefined;
}

/** What is shown of one session: its stored messages, and then its turns as they happen. */
export class Transcript implements Document {
  isUnfolded = false;
  #entries: Entry[] = [];
  /** Where the entries of the running turn begin. */
  #turnStart = 0;
  #streaming: Entry | undefined;
  /** The entries that wait for a result, by the id of their call. */
  readonly #openCalls = new Map<string, Entry>();

  get blocks(): number {
    return this.#entries.length;
  }

  piecesIn(block: number): number {
    const { kind, text } = this.#entries[block] as Entry;
    return this.#mostRows(kind) === Infinity ? text.pieces.length : 1;
  }

  rowsOf(block: number, piece: number, width: number): string[] {
    const { kind, text } = this.#entries[block] as Entry;
    const { mark, markStyle, style, isAttached }: Look = LOOKS[kind];
    const { pieces } = text;
    const source = pieces[piece] ?? '';
    // The last column stays free: there, a terminal may put a combining mark on the wrong letter.
    const all = wrap(piece === pieces.length - 1 ? source.trimEnd() : source, width - mark.length - 1);
    const most = this.#mostRows(kind);
    const isFolded = all.length > most + 1 || (most < Infinity && pieces.length > 1);
    const rows = (isFolded ? all.slice(0, most) : all).map((row) => styled(style, row));
    if (isFolded) rows.push(dim(`… ^O shows all ${count(text.length)} characters`));
    const indent = ' '.repeat(mark.length);
    const marked = rows.map((row, index) => (piece + index === 0 ? styled(markStyle, mark) : indent) + row);
    return piece === 0 && !isAttached ? ['', ...marked] : marked;
  }

  /** Replaces all that is shown. */
  load(messages: Message[], isPartial: boolean): void {
    this.#entries = [];
    this.#openCalls.clear();
    if (isPartial) this.add('notice', 'Home loads any earlier messages, once no turn is running.');
    for (const message of messages) {
      if (message.role === 'user') this.add('user', textOf(message));
      else if (message.role === 'tool') this.#answer(message.toolCallId, message.content, message.isError);
      else {
        if (message.content.trim()) this.add('reply', message.content.trimStart());
        for (const call of message.toolCalls ?? []) this.#call(call.id, call.name, call.arguments);
      }
    }
    this.#turnStart = this.#entries.length;
  }

  add(kind: Entry['kind'], text: string, step?: number): Entry {
    const entry = { kind, text: new Passage(text), step };
    this.#entries.push(entry);
    return entry;
  }

  apply(event: TurnEvent): void {
    switch (event.type) {
      case 'text':
      case 'reasoning':
        this.#stream(event.type === 'text' ? 'reply' : 'reasoning', event.text, event.step);
        break;
      case 'tool-call':
        this.#call(event.toolCallId, event.name, jsonOf(event.input), event.step);
        break;
      case 'tool-result':
        this.#answer(event.toolCallId, event.output, event.isError);
        break;
      case 'retry':
        this.#discardFrom(event.step);
        this.add('notice', `Trying again: ${event.reason}`);
        break;
      case 'done':
        this.#conclude(event.outcome);
        break;
    }
  }

  endTurn(): void {
    for (const id of this.#openCalls.keys()) this.#answer(id, 'The turn ended first.', true);
    this.#streaming = undefined;
    this.#turnStart = this.#entries.length;
  }

  #mostRows(kind: Entry['kind']): number {
    const { foldedRows = Infinity }: Look = LOOKS[kind];
    return this.isUnfolded ? Infinity : foldedRows;
  }

  #stream(kind: Entry['kind'], text: string, step: number): void {
    if (this.#streaming?.kind === kind && this.#streaming.step === step) this.#streaming.text.append(text);
    else if (text.trim()) this.#streaming = this.add(kind, text.trimStart(), step);
  }

  #call(id: string, name: string, input: string, step?: number): void {
    this.add('call', `${name} ${input}`, step);
    this.#openCalls.set(id, this.add('result', '…', step));
  }

  #answer(id: string, output: string, isError: boolean | undefined): void {
    const entry = this.#openCalls.get(id) ?? this.add('result', '');
    this.#openCalls.delete(id);
    entry.kind = isError ? 'failure' : 'result';
    entry.text = new Passage(output || '(nothing)');
  }

  #discardFrom(first: number): void {
    const ofTurn = this.#entries.splice(this.#turnStart);
    for (const entry of ofTurn) if ((entry.step ?? -1) < first) this.#entries.push(entry);
    this.#openCalls.clear();
    this.#streaming = undefined;
  }

  #conclude({ finishReason, reply }: Outcome): void {
    if (finishReason !== 'stop') this.add('notice', `The reply was cut short (${finishReason}).`);
    else if (!reply.trim()) this.add('notice', 'The reply was empty.');
  }
}

function textOf({ content }: UserMessage): string {
  if (typeof content === 'string') return content;
  return content.map((part) => (part.type === 'text' ? part.text : '[image]')).join('\n');
}

function jsonOf(input: unknown): string {
  try {
    return JSON.stringify(input);
  } catch {
    return '(nested too deeply to show)';
  }
}
