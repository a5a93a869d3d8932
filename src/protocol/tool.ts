import type { ToolDeclaration } from './model.js';

/** A `write` call is committed before it runs, and is never run twice. A `read` call may be. */
export type Effect = 'read' | 'write';

export interface ToolDefinition extends ToolDeclaration {
  effect: Effect;
}

export interface ToolResult {
  content: string;
  isError: boolean;
}

export function toolError(content: string): ToolResult {
  return { content: `Error: ${content}`, isError: true };
}
