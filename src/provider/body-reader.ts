import { StringDecoder } from 'node:string_decoder';
import { createParser, type EventSourceParser, type ParseError } from 'eventsource-parser';
import { inMiB, LIMITS } from '../protocol/limits.js';
import { Fault, reported } from './fault.js';
import { objectIn, parseJson } from './json.js';
import type { ReplyBuilder } from './reply-builder.js';

/** As much of a page or of plain text as is read before giving up on it. */
const MAX_STRAY_TEXT = 4096;

function notAReply(said: unknown): Fault {
  return new Fault("answered with something that is not a model's reply. Check 'baseUrl'", 'permanent', said);
}

/**
 * Feeds the body of a successful response to a `ReplyBuilder`. Its first character after any comments tells a stream
 * of events from plain JSON, since the content type is often wrong. Its methods throw a `Fault`.
 */
export class BodyReader {
  readonly reply: ReplyBuilder;
  readonly #decoder = new StringDecoder();
  #format: 'unknown' | 'events' | 'json' | 'page' = 'unknown';
  #parser: EventSourceParser | undefined;
  /** All of a JSON body or a page, or the lines of a stream that are no part of an event. */
  #text = '';
  /** How much output had come by the last stray line. Only a long run of them with none between is a fault. */
  #strayAt = 0;
  #unfinishedLine = '';
  #sawEvent = false;
  #inOpeningComment = false;
  #bytesSinceOutput = 0;

  constructor(reply: ReplyBuilder) {
    this.reply = reply;
  }

  /** The body has shown itself to be a web page, and is read only for its words. */
  get isPage(): boolean {
    return this.#format === 'page';
  }

  /** True if the bytes held output. */
  write(bytes: Buffer): boolean {
    const before = this.reply.pieces;
    this.#bytesSinceOutput += bytes.length;
    if (this.#bytesSinceOutput > LIMITS.frameBytes) {
      throw new Fault(`sent more than ${inMiB(LIMITS.frameBytes)} in one frame, or with no output`, 'permanent');
    }
    this.#take(this.#decoder.write(bytes));
    if (this.reply.pieces === before) return false;
    this.#bytesSinceOutput = 0;
    return true;
  }

  end(): void {
    if (this.#format === 'json') this.#readJson();
    this.#parser?.feed(`${this.#unfinishedLine}\n\n`);
    if (this.#format !== 'json' && !this.#sawEvent && this.#text !== '') throw notAReply(this.#text);
  }

  #take(text: string): void {
    if (this.#parser) this.#parser.feed(this.#wholeLines(text));
    else if (this.#format === 'unknown') this.#begin(this.#skipComments(text));
    else {
      this.#text += text;
      if (this.#format === 'page' && this.#text.length > MAX_STRAY_TEXT) throw notAReply(this.#text);
    }
  }

  /** The parser drops a line that is no field, and says nothing, if it comes in parts. It may be a gateway's error. */
  #wholeLines(more: string): string {
    const end = more.endsWith('\n') ? more.length : Math.max(more.lastIndexOf('\n'), more.lastIndexOf('\r')) + 1;
    const lines = end === 0 ? '' : this.#unfinishedLine + more.slice(0, end);
    this.#unfinishedLine = end === 0 ? this.#unfinishedLine + more : more.slice(end);
    return lines;
  }

  /** A gateway sends comments while it waits, before it knows what kind of reply will follow. */
  #skipComments(more: string): string {
    const text = this.#inOpeningComment ? `:${more}` : more;
    const start = text.search(/^[ \t\ufeff]*[^\s:]/m);
    if (start >= 0) return text.slice(start).trimStart();
    this.#inOpeningComment = text.lastIndexOf(':') > Math.max(text.lastIndexOf('\n'), text.lastIndexOf('\r'));
    return '';
  }

  #begin(text: string): void {
    if (text === '') return;
    if (text[0] === '{' || text[0] === '[') this.#format = 'json';
    else if (text[0] === '<') this.#format = 'page';
    else {
      this.#format = 'events';
      this.#parser = createParser({
        onEvent: ({ data, event }) => this.#event(data, event),
        onError: (error) => this.#strayLine(error),
      });
    }
    this.#take(text);
  }

  #event(data: string, event: string | undefined): void {
    const { reply } = this;
    this.#sawEvent = true;
    if (reply.done) return;
    if (event === 'error') throw reported(data);
    if (data[0] !== '{' && data.trim() === '[DONE]') reply.done = true;
    else if (reply.frameText(data, event)) return;
    // Frames with no blank line between them arrive as one.
    else if (data.includes('\n')) for (const line of data.split('\n')) this.#event(line, event);
    else if (/^\s*[[{]/.test(data)) throw new Fault('sent a frame that is not JSON', 'transient', data);
    else if (event !== 'ping' && /error|exception|fail|time.?out/i.test(data)) throw reported(data);
  }

  #strayLine({ field, value, line = '' }: ParseError): void {
    if (this.reply.done) return;
    if (field === 'error') throw reported(value);
    if (line[0] === '{' && objectIn(parseJson(line)).error) throw reported(line);
    // What a gateway writes into a stream that it has given up on.
    if (/^\s*[<{]/.test(line) && this.#sawEvent) throw new Fault('broke off the stream', 'transient', line);
    if (this.#strayAt !== this.reply.pieces) this.#text = '';
    this.#strayAt = this.reply.pieces;
    this.#text += `${line}\n`;
    if (this.#text.length > MAX_STRAY_TEXT) throw notAReply(this.#text);
  }

  #readJson(): void {
    const body = parseJson(this.#text);
    if (body === undefined) throw new Fault('sent a reply that is not whole JSON', 'transient', this.#text);
    if (!this.reply.whole(objectIn(Array.isArray(body) && body.length === 1 ? body[0] : body))) {
      const { choices, detail, message } = objectIn(body);
      if (choices) throw new Fault('sent an empty reply', 'transient');
      throw detail || message ? reported(body) : notAReply(this.#text);
    }
  }
}
