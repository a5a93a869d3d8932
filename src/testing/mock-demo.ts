import type { JsonSchema } from '../protocol/model.js';
import { isObject } from '../protocol/options.js';
import type { MockRequest } from './mock-request.js';
import type { MockReply } from './mock-script.js';

const EXCERPT_LENGTH = 120;

function excerpt(text: string): string {
  return text.length > EXCERPT_LENGTH ? `${text.slice(0, EXCERPT_LENGTH).toWellFormed()}…` : text;
}

/** A small value of the schema's shape. Patterns, formats and references are not followed. */
function exampleOf(schema: unknown, text: string): unknown {
  if (!isObject(schema)) return null;
  if ('const' in schema) return schema.const;
  if (Array.isArray(schema.enum)) return schema.enum[0];
  if (Array.isArray(schema.examples)) return schema.examples[0];
  if ('default' in schema) return schema.default;
  const choices = schema.anyOf ?? schema.oneOf;
  if (Array.isArray(choices)) return exampleOf(choices[0], text);
  switch ([schema.type].flat()[0]) {
    case 'object':
      return exampleObject(schema, text);
    case 'array':
      return [exampleOf(schema.items, text)];
    case 'string':
      return text.slice(0, Number(schema.maxLength ?? Infinity)).padEnd(Number(schema.minLength ?? 0), '.');
    case 'integer':
    case 'number':
      return Math.min(Math.max(1, Number(schema.minimum ?? 1)), Number(schema.maximum ?? Infinity));
    case 'boolean':
      return true;
    default:
      return null;
  }
}

function exampleObject({ properties, required }: JsonSchema, text: string): object {
  if (!isObject(properties) || !Array.isArray(required)) return {};
  return Object.fromEntries(required.map((name) => [name, exampleOf(properties[name], text)]));
}

/** Stands in for a model in demos: it calls the first tool once, then echoes the message. */
export function demoModel({ body, lastUserText, toolResults: [toolResult] }: MockRequest): MockReply {
  const message = excerpt(lastUserText);
  const tool = body.tool_choice === 'none' ? undefined : body.tools?.[0]?.function;
  if (tool && toolResult === undefined) {
    return { toolCalls: [{ name: tool.name, input: exampleObject(tool.parameters ?? {}, message) }] };
  }
  const schema = body.response_format?.json_schema?.schema;
  if (schema) return JSON.stringify(exampleOf(schema, message));
  const found = toolResult === undefined ? '' : ` The tool returned: ${excerpt(toolResult)}`;
  return { text: `This is the mock model. You said: "${message}"${found}`.split(/(?= )/) };
}
