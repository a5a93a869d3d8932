import type { JsonSchema } from '../protocol/model.js';
import { isObject } from '../protocol/options.js';
import { listIn, objectIn } from './json.js';

/** The one property of the object that stands in for a tool input that is not a plain object. */
export const WRAPPER = 'input';

/** Keywords whose value maps names to schemas. */
const SCHEMA_MAPS = new Set(['properties', 'patternProperties', 'dependentSchemas', '$defs', 'definitions']);
/** Keywords whose value is a schema or a list of them. */
const SUBSCHEMAS = new Set([
  ...['items', 'prefixItems', 'additionalItems', 'contains', 'additionalProperties', 'propertyNames'],
  ...['anyOf', 'oneOf', 'allOf', 'not', 'if', 'then', 'else'],
]);
const REFUSED_AT_TOP = ['anyOf', 'oneOf', 'allOf', 'not', 'enum', 'const', '$ref'];
const STRICT_KEYWORDS = new Set([
  ...['type', 'title', 'description', 'enum', 'const', 'anyOf', '$ref', '$defs', 'definitions'],
  ...['properties', 'required', 'additionalProperties', 'items', 'minItems', 'maxItems', 'pattern', 'format'],
  ...['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf'],
]);
const STRICT_FORMATS = /^(date-time|time|date|duration|email|hostname|ipv4|ipv6|uuid)$/;

/** Copies a schema, and lets `change` edit the copy of each schema in it. Values such as `default` are left alone. */
function rewrite(schema: JsonSchema, change: (copy: JsonSchema) => void): JsonSchema {
  const visit = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(visit);
    return isObject(value) ? rewrite(value, change) : value;
  };
  const copy = { ...schema };
  for (const [keyword, value] of Object.entries(schema)) {
    if (SUBSCHEMAS.has(keyword)) copy[keyword] = visit(value);
    else if (SCHEMA_MAPS.has(keyword) && isObject(value)) {
      copy[keyword] = Object.fromEntries(Object.entries(value).map(([name, entry]) => [name, visit(entry)]));
    }
  }
  change(copy);
  return copy;
}

function mendNode(node: JsonSchema): void {
  delete node.$schema;
  const types = listIn(node.type);
  if (types.includes('object')) node.properties ??= {};
  if (types.includes('array')) node.items ??= {};
}

function isPlainObjectSchema(schema: JsonSchema): boolean {
  return (schema.type ?? 'object') === 'object' && !REFUSED_AT_TOP.some((keyword) => keyword in schema);
}

function moveReference(node: JsonSchema): void {
  if (typeof node.$ref !== 'string') return;
  node.$ref = node.$ref.replace(/^#(?=$|\/(?!\$defs\/|definitions\/))/, `#/properties/${WRAPPER}`);
}

/** A tool's schema in a form that every server takes. `wrapped` says that the input is now under `WRAPPER`. */
export function mendToolSchema(schema: JsonSchema): { parameters: JsonSchema; wrapped: boolean } {
  if (isPlainObjectSchema(schema)) {
    return { parameters: rewrite({ type: 'object', ...schema }, mendNode), wrapped: false };
  }
  const { $defs, definitions, $id: _id, ...input } = rewrite(rewrite(schema, mendNode), moveReference);
  const parameters = { type: 'object', properties: { [WRAPPER]: input }, required: [WRAPPER], $defs, definitions };
  return { parameters, wrapped: true };
}

function allowsStrict(node: JsonSchema): boolean {
  if (!Object.keys(node).every((keyword) => STRICT_KEYWORDS.has(keyword))) return false;
  if ('$ref' in node) return Object.keys(node).length === 1;
  if (typeof node.format === 'string' && !STRICT_FORMATS.test(node.format)) return false;
  const types = listIn(node.type);
  if (types.includes('array') && !isObject(node.items)) return false;
  if (!types.includes('object')) return types.length > 0 || 'anyOf' in node;
  const required = new Set(listIn(node.required));
  return node.additionalProperties === false && Object.keys(objectIn(node.properties)).every((n) => required.has(n));
}

/** The format of a reply. It is strict only if the schema, unchanged in meaning, is in OpenAI's strict subset. */
export function replyFormat(original: JsonSchema): { name: string; schema: JsonSchema; strict: boolean } {
  let strict = original.type === 'object' && isPlainObjectSchema(original);
  const schema = rewrite(original, (node) => {
    mendNode(node);
    strict &&= allowsStrict(node);
  });
  return { name: 'output', schema, strict };
}
