import type { Definition, Uses } from '../protocol/link.js';
import type { ToolDefinition } from '../protocol/tool.js';
import { createHttpModel } from '../provider/http-model.js';
import type { OfferedTools, ReadyProvider, TurnContext } from '../turn/context.js';
import type { SupervisorLink } from './supervisor-link.js';

/** A host's own model has no wire here. */
export type SharedProvider = ReadyProvider | { provider: ReadyProvider['provider']; model: undefined };

export interface Equipment extends Pick<TurnContext, 'systemPrompt' | 'tools'> {
  providers: SharedProvider[];
}

/** The prompts, providers and tools that this shard's turns share, ready for use. */
export class Definitions {
  readonly #link: SupervisorLink;
  readonly #byId = new Map<number, string | undefined | SharedProvider | OfferedTools>();

  constructor(link: SupervisorLink) {
    this.#link = link;
  }

  define(id: number, definition: Definition): void {
    this.#byId.set(id, this.#build(id, definition));
  }

  release(ids: number[]): void {
    for (const id of ids) this.#byId.delete(id);
  }

  equip({ prompt, providers, tools }: Uses): Equipment {
    return {
      systemPrompt: this.#byId.get(prompt) as string | undefined,
      providers: providers.map((id) => this.#byId.get(id) as SharedProvider),
      tools: this.#byId.get(tools) as OfferedTools,
    };
  }

  #build(id: number, definition: Definition): string | undefined | SharedProvider | OfferedTools {
    switch (definition.kind) {
      case 'prompt':
        return definition.text;
      case 'provider': {
        const { provider } = definition;
        if (!provider.endpoint) return { provider, model: undefined };
        const key = provider.key === true ? () => this.#link.askKey(id) : provider.key;
        return { provider, model: createHttpModel(provider.endpoint, key) };
      }
      case 'tools': {
        const list: ToolDefinition[] = JSON.parse(definition.json);
        return { list, byName: new Map(list.map((tool) => [tool.name, tool])) };
      }
    }
  }
}
