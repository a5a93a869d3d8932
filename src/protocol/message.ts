export interface TextPart {
  type: 'text';
  text: string;
}

export interface ImagePart {
  type: 'image';
  /** An `https:` URL that the provider fetches, or a `data:` URL. */
  url: string;
  detail?: 'auto' | 'low' | 'high';
}

export interface UserMessage {
  role: 'user';
  content: string | (TextPart | ImagePart)[];
}

export interface ToolCall {
  /** Rookery's own id, unique across sessions. */
  id: string;
  name: string;
  /** The text that the model wrote. It may not be valid JSON. */
  arguments: string;
  /** The id that the server gave, which may be repeated. */
  providerId?: string;
}

export interface AssistantMessage {
  role: 'assistant';
  content: string;
  toolCalls?: ToolCall[];
  /** What one model needs back verbatim, such as signed reasoning. Only the `source` that made it is sent it. */
  extras?: { source: string; data: unknown };
}

export interface ToolMessage {
  role: 'tool';
  toolCallId: string;
  content: string;
  isError?: true;
}

/** One entry of a conversation. Never changed once made, so its identity can key a cache. */
export type Message = UserMessage | AssistantMessage | ToolMessage;
