import type { Scope } from '../../protocol/builtin.js';

/** The most text in one result: about 12,000 tokens. */
export const PAGE_SIZE = 50_000;
export const DEFAULT_LINES = 2000;

/** A call as it goes to a file thread. */
export interface Task<Input> {
  scope: Scope;
  input: Input;
}

export interface ReadInput {
  path: string;
  offset?: number;
  limit?: number;
  startByte?: number;
}

export interface WriteInput {
  path: string;
  content: string;
}

export interface EditInput {
  path: string;
  oldText: string;
  newText: string;
  replaceAll?: boolean;
}

export interface ListInput {
  path?: string;
  skip?: number;
}

export interface GlobInput extends ListInput {
  pattern: string;
  includeIgnored?: boolean;
}

export interface GrepInput extends GlobInput {
  glob?: string;
  literal?: boolean;
  ignoreCase?: boolean;
  context?: number;
  filesOnly?: boolean;
}
