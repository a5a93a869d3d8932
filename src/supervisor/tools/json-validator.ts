import type { Validator } from '@cfworker/json-schema';
import type { JsonSchema } from '../../protocol/model.js';
import { isObject } from '../../protocol/options.js';

/** Keywords whose value is a schema or a list of them, and those whose value has schemas by name. */
const HOLDS_SCHEMAS =
  /^(items|(prefix|additional|unevaluated)Items|contains|(additional|unevaluated)Properties|propertyNames|(all|any|one)Of|not|if|then|else)$/;
const NAMES_SCHEMAS = /^(properties|patternProperties|dependencies|dependentSchemas|\$defs|definitions)$/;

const BOUNDS = [
  ['exclusiveMinimum', 'minimum'],
  ['exclusiveMaximum', 'maximum'],
] as const;

function* schemasIn(schema: unknown): Generator<JsonSchema> {
  if (!isObject(schema)) return;
  yield schema;
  for (const [keyword, value] of Object.entries(schema)) {
    if (HOLDS_SCHEMAS.test(keyword)) for (const inner of [value].flat()) yield* schemasIn(inner);
    if (NAMES_SCHEMAS.test(keyword)) for (const inner of Object.values(value ?? {})) yield* schemasIn(inner);
  }
}

/** Adds the 2020-12 form of each keyword from an older draft. */
function modernise(schema: JsonSchema): void {
  for (const [exclusive, bound] of BOUNDS) {
    if (schema[exclusive] === true) schema[exclusive] = schema[bound];
    if (schema[exclusive] === false) delete schema[exclusive];
  }
  if (Array.isArray(schema.items)) [schema.prefixItems, schema.items] = [schema.items, schema.additionalItems];
  if (typeof schema.id === 'string') schema.$id ??= schema.id;
  if (schema.$recursiveRef) schema.$ref ??= schema.$recursiveRef;
}

/** Schemas often mix drafts, or name one that the validator does not know. It would refuse those, or skip keywords. */
export async function validatorOf(original: JsonSchema): Promise<Validator> {
  const { Validator } = await import('@cfworker/json-schema');
  const root = structuredClone(original);
  const isDraft4 = String(root.$schema).includes('draft-04');
  for (const schema of schemasIn(root)) {
    delete schema.$schema;
    if (!isDraft4) modernise(schema);
  }
  return new Validator(root, { defaultDraft: isDraft4 ? '4' : '2020-12', shortCircuit: false });
}
