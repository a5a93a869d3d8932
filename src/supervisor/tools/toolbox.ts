import { invalidOption } from '../../protocol/options.js';
import type { ToolDefinition } from '../../protocol/tool.js';
import type { Callable } from './callable.js';
import type { Tool } from './tool.js';

/** A trie over lists of tools. It holds no tool strongly, so a list is forgotten with its tools. */
interface Branch {
  toolbox?: Toolbox;
  next?: WeakMap<Tool, Branch>;
}

const root: Branch = {};

/** An agent's tools. Agents that list the same tools share one toolbox, and so one definition on each shard. */
export class Toolbox {
  readonly list: readonly Callable[];
  readonly firstWriter: Tool | undefined;
  #json: string | undefined;

  private constructor(tools: readonly Callable[]) {
    const names = new Set<string>();
    for (const { name } of tools) {
      if (names.has(name)) throw invalidOption('The agent', `two of its tools are named '${name}'.`);
      names.add(name);
    }
    this.list = tools;
    this.firstWriter = tools.find((tool) => tool.effect === 'write');
  }

  static of(tools: readonly Tool[]): Toolbox {
    let branch = root;
    for (const tool of tools) {
      branch.next ??= new WeakMap();
      const next = branch.next.get(tool) ?? {};
      branch.next.set(tool, next);
      branch = next;
    }
    branch.toolbox ??= new Toolbox([...tools] as Callable[]);
    return branch.toolbox;
  }

  find(name: string): Callable | undefined {
    return this.list.find((tool) => tool.name === name);
  }

  /** `ToolDefinition[]`, as JSON. */
  get json(): string {
    this.#json ??= JSON.stringify(
      this.list.map(
        ({ name, description, effect, isNeverRepeated, schema }): ToolDefinition => ({
          name,
          description,
          effect: isNeverRepeated ? 'write' : effect,
          parameters: schema.json,
        }),
      ),
    );
    return this.#json;
  }
}
