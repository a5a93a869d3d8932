import type { Module, ModuleContext } from '../index.js';
import type { Rule } from '../protocol/options.js';

export interface Part {
  /** The rule for its section. */
  declaration: Rule;
  default(declared: never, context: ModuleContext): Module;
}

/** Rookery's own modules, by the key of their section. Each is imported only when it is started. */
export const PARTS = {
  backend: () => import('../managed/index.js'),
  search: () => import('../search/index.js'),
  memory: () => import('../memory/index.js'),
  cron: () => import('../cron/index.js'),
  channels: () => import('../channels/index.js'),
} satisfies Record<string, () => Promise<Part>>;

export type PartName = keyof typeof PARTS;

/** These start with no section too: a workspace may hold their data, and callers may use their operations. */
export const ALWAYS_ON: readonly PartName[] = ['search', 'memory', 'cron'];
