import type { JsonSchema } from '../protocol/model.js';
import { isObject } from '../protocol/options.js';
import { choicesOf } from '../protocol/schema-choices.js';

/** How what people type becomes the value that an option takes. */

const VARIABLE = /\$(\$?)\{([^}]*)\}/g;
const NAME_AND_DEFAULT = /^(\w+)(?::-(.*))?$/s;
const WITHOUT_BRACES = /^\$(\$?)([A-Z_][A-Z\d_]*)$/;

const typesOf = (schema: JsonSchema | undefined): unknown[] => choicesOf(schema).map(({ type }) => type);

export function schemaAt(schema: JsonSchema | undefined, name: string | number): JsonSchema | undefined {
  const inner = ({ items, properties, additionalProperties }: JsonSchema) =>
    typeof name === 'number' ? items : (Object(properties)[name] ?? additionalProperties);
  return choicesOf(schema).map(inner).find(isObject);
}

export function takesOnly(type: string, schema: JsonSchema | undefined): boolean {
  const types = typesOf(schema);
  return types.length > 0 && types.every((each) => each === type);
}

/** A key with nothing after it is not set. A list is empty instead, so that an emptied allow-list allows nothing. */
export function blankFor(schema: JsonSchema | undefined): unknown {
  if (takesOnly('array', schema)) return [];
  return isObject(schema) ? undefined : null;
}

/** Text stays text, unless it stands where only a number or a boolean may. */
export function typed(text: string, schema: JsonSchema | undefined): unknown {
  const types = typesOf(schema);
  if (types.includes('string')) return text;
  if (types.includes('boolean') && /^(true|false)$/.test(text)) return text === 'true';
  const takesNumber = types.includes('number') || types.includes('integer');
  return takesNumber && /^-?\d+(\.\d+)?$/.test(text) ? Number(text) : text;
}

/** What only looks like a variable is refused: as text, it would become a key or a token that anyone could guess. */
export function withVariables(text: string): string {
  const [, isEscaped, bare] = WITHOUT_BRACES.exec(text) ?? [];
  if (isEscaped) return text.slice(1);
  if (bare) throw new Error(`a variable needs braces, as in \${NAME}. For the text itself, start it with $$.`);
  return text.replace(VARIABLE, (whole, isEscaped, inner) => {
    if (isEscaped) return whole.slice(1);
    const [, name, byDefault] = NAME_AND_DEFAULT.exec(inner) ?? [];
    if (!name) throw new Error(`a variable is \${NAME} or \${NAME:-default}. For the text itself, write $\${.`);
    const filled = (Object.hasOwn(process.env, name) && process.env[name]) || byDefault;
    if (filled === undefined) throw new Error(`the environment variable ${name} is not set.`);
    return filled;
  });
}
