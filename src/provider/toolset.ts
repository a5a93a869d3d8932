import type { ToolCall } from '../protocol/message.js';
import type { JsonSchema, ToolDeclaration } from '../protocol/model.js';
import { isObject } from '../protocol/options.js';
import { digest, parseJson, toJson } from './json.js';
import { mendToolSchema, WRAPPER } from './schema.js';

export interface WireTool {
  name: string;
  description: string;
  parameters: JsonSchema;
}

/** The name that a server sees: at most 64 of `A-Za-z0-9_-`. It depends on nothing but the tool's own name. */
export function wireName(name: string): string {
  if (/^[\w-]{1,64}$/.test(name)) return name;
  return `${name.slice(0, 55).replace(/[^\w-]/g, '_')}_${digest(name, 8)}`;
}

/** A list of tools as one wire sends it, and the way between their calls there and here. */
export class Toolset {
  /** The request's `tools`, or '' if there are none. */
  readonly json: string;
  readonly #names = new Map<string, string>();
  readonly #wrapped = new Set<string>();

  constructor(tools: readonly ToolDeclaration[], shape: (tool: WireTool) => unknown) {
    const shaped = tools.map((tool) => {
      const name = wireName(tool.name);
      const { parameters, wrapped } = mendToolSchema(tool.parameters);
      this.#names.set(name, tool.name);
      if (wrapped) this.#wrapped.add(tool.name);
      return shape({ name, description: tool.description, parameters });
    });
    this.json = shaped.length > 0 ? toJson(shaped) : '';
  }

  offers(nameOnWire: string): boolean {
    return this.#names.has(nameOnWire);
  }

  ownName(nameOnWire: string): string {
    return this.#names.get(nameOnWire) ?? nameOnWire;
  }

  ownArguments(ownName: string, text: string): string {
    if (text.trim() === '') return '{}';
    if (!this.#wrapped.has(ownName)) return text;
    const value = parseJson(text);
    return isObject(value) && WRAPPER in value && Object.keys(value).length === 1 ? toJson(value[WRAPPER]) : text;
  }

  /** Always the JSON of an object: servers that parse their history refuse anything else, on every later turn. */
  wireArguments({ name, arguments: text }: ToolCall): string {
    const value = parseJson(text);
    if (value !== undefined && this.#wrapped.has(name)) return toJson({ [WRAPPER]: value });
    if (!isObject(value)) return '{}';
    return /\\ud[89a-f]/i.test(text) ? toJson(value) : text;
  }
}

/** Makes the function that gives a wire's `Toolset`, built once for each array of tools. */
export function toolsets(shape: (tool: WireTool) => unknown): (tools: readonly ToolDeclaration[]) => Toolset {
  const built = new WeakMap<readonly ToolDeclaration[], Toolset>();
  return (tools) => {
    let toolset = built.get(tools);
    if (!toolset) {
      toolset = new Toolset(tools, shape);
      built.set(tools, toolset);
    }
    return toolset;
  };
}
