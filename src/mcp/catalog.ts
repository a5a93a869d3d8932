import { LRUCache } from 'lru-cache';
import { fitsPattern } from '../access/name-pattern.js';
import type { BuiltinTool, Equipment, Holder } from '../protocol/builtin.js';
import type { JsonSchema } from '../protocol/model.js';
import type { Effect } from '../protocol/tool.js';
import type { McpServer } from './server.js';

/** A tool as its server lists it. */
export interface ListedTool {
  name: string;
  description: string;
  input: JsonSchema;
  isReadOnly: boolean;
}

/** What agents get of a server's list. */
export interface Catalog extends Equipment {
  /** Equal for equal lists. */
  readonly key: string;
  /** By the server's name for each tool. One that the host's lists forbid is not here. */
  readonly effects: ReadonlyMap<string, Effect>;
}

export interface ToolRequest {
  name: string;
  /** What the agent's policy took the tool for. */
  effect: Effect;
  input: unknown;
}

type Route = (
  server: McpServer,
  holder: Holder,
) => { call(request: ToolRequest, signal: AbortSignal): Promise<string> };

/** Connections of one server may each have another list. This many are kept for them to share. */
const LISTS_KEPT = 8;

/** A tool's effect, or nothing if agents may not have it. */
function effectOf(server: McpServer, { name, isReadOnly }: ListedTool): Effect | undefined {
  const prefix = `${server.name}__`;
  const isIn = (patterns: readonly string[]): boolean =>
    patterns.some(
      (pattern) => fitsPattern(name, pattern) || (pattern.startsWith(prefix) && fitsPattern(prefix + name, pattern)),
    );
  if (isIn(server.denyTools) || (server.allowTools && !isIn(server.allowTools))) return undefined;
  return (isReadOnly || isIn(server.readTools)) && !isIn(server.writeTools) ? 'read' : 'write';
}

/** Makes catalogs. A tool finds its connection when it is called, so agents with a connection each share the tools too. */
export class Catalogs {
  readonly #route: Route;
  readonly #recent = new WeakMap<McpServer, LRUCache<string, Catalog>>();

  constructor(route: Route) {
    this.#route = route;
  }

  of(server: McpServer, listed: ListedTool[], previous: Catalog | undefined): Catalog {
    const key = JSON.stringify(listed);
    if (previous?.key === key) return previous;
    const recent = this.#recent.getOrInsertComputed(server, () => new LRUCache({ max: LISTS_KEPT }));
    const catalog = recent.get(key) ?? this.#build(server, listed, key);
    recent.set(key, catalog);
    return catalog;
  }

  #build(server: McpServer, listed: ListedTool[], key: string): Catalog {
    const tools: BuiltinTool<unknown>[] = [];
    const effects = new Map<string, Effect>();
    for (const tool of listed) {
      const { name } = tool;
      const effect = effectOf(server, tool);
      if (!effect || effects.has(name)) continue;
      effects.set(name, effect);
      tools.push({
        name: `${server.name}__${name}`,
        description: tool.description,
        input: tool.input,
        // A pattern in a server's schema could stall the main thread, and the server checks its input anyway.
        checksOwnInput: true,
        effect,
        timeoutMs: server.timeoutMs,
        execute: (input, { holder, signal }) => this.#route(server, holder).call({ name, effect, input }, signal),
      });
    }
    return { key, tools, effects };
  }
}
