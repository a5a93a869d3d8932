import type { IncomingHttpHeaders } from 'node:http';
import type { JsonSchema } from '../protocol/model.js';

interface ChatMessage {
  role: string;
  content?: string | { type: string; text?: string }[] | null;
  [field: string]: unknown;
}

/** A request's JSON, as the client sent it. The fields named here are the ones that the mock reads. */
export interface MockBody {
  model?: string;
  messages?: ChatMessage[];
  tools?: { function: { name: string; parameters?: JsonSchema } }[];
  stream?: boolean;
  stream_options?: { include_usage?: boolean };
  response_format?: { json_schema?: { schema?: JsonSchema } };
  [field: string]: unknown;
}

function textOf({ content }: ChatMessage): string {
  return Array.isArray(content) ? content.map((part) => part.text ?? '').join('') : (content ?? '');
}

const isFromUser = ({ role }: ChatMessage): boolean => role === 'user';

export class MockRequest {
  /** With the query, if there is one. */
  readonly path: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: MockBody;
  /** How many requests reached the script before this one. */
  readonly index: number;
  /** Whether the client hung up before the reply was complete. */
  aborted = false;

  constructor(path: string, headers: IncomingHttpHeaders, body: MockBody, index: number) {
    this.path = path;
    this.headers = headers;
    this.body = body;
    this.index = index;
  }

  get lastUserText(): string {
    const message = this.body.messages?.findLast(isFromUser);
    return message ? textOf(message) : '';
  }

  /** The contents of the tool messages after the last user message. */
  get toolResults(): string[] {
    const { messages = [] } = this.body;
    return messages
      .slice(messages.findLastIndex(isFromUser) + 1)
      .filter(({ role }) => role === 'tool')
      .map(textOf);
  }
}
