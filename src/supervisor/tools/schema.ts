import { type Context, createContext, runInContext } from 'node:vm';
import type { Validator } from '@cfworker/json-schema';
import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { messageOf } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import type { JsonSchema } from '../../protocol/model.js';
import { invalidOption, is, isObject, nestsTooDeeply, rule } from '../../protocol/options.js';
import { validatorOf } from './json-validator.js';

/** A Standard Schema, such as zod's, or a JSON Schema. */
export type Schema = StandardSchemaV1 | JsonSchema;

/** The type of a value that has passed `S`. */
export type Infer<S, Otherwise> = S extends StandardSchemaV1 ? StandardSchemaV1.InferOutput<S> : Otherwise;

export type Verdict = { value: unknown; problem?: undefined } | { problem: string };

/** A user's schema, in the two forms that Rookery needs. */
export interface CompiledSchema {
  /** What the model is shown. */
  readonly json: JsonSchema;
  validate(value: unknown): Verdict | Promise<Verdict>;
}

const MAX_PROBLEMS_SHOWN = 10;

function isStandard(schema: unknown): schema is StandardSchemaV1 {
  return typeof (schema as StandardSchemaV1 | null)?.['~standard']?.validate === 'function';
}

export const isSchema = rule(
  `a Standard Schema, such as a zod schema, or a JSON Schema at most ${LIMITS.jsonDepth} levels deep`,
  (schema) => isStandard(schema) || is.jsonObject.test(schema),
);

/** Converting a schema is slow, and many tools are often made from one. */
const compiled = new WeakMap<object, CompiledSchema>();

/** `shown` replaces the JSON Schema that the model sees. */
export function compileSchema(where: string, schema: Schema, shown?: JsonSchema): CompiledSchema {
  if (shown) return isStandard(schema) ? fromStandard(schema, shown) : fromJsonSchema(where, schema, shown);
  let found = compiled.get(schema);
  // A JSON Schema is plain data, which its owner may have changed since.
  if (!found || (!isStandard(schema) && JSON.stringify(schema) !== JSON.stringify(found.json))) {
    found = isStandard(schema)
      ? fromStandard(schema, jsonSchemaOf(where, schema))
      : fromJsonSchema(where, schema, undefined);
    compiled.set(schema, found);
  }
  return found;
}

export function anyObjectShownAs(json: JsonSchema): CompiledSchema {
  return { json, validate: (value) => (isObject(value) ? { value } : { problem: 'they must be a JSON object' }) };
}

function jsonSchemaOf(where: string, schema: StandardSchemaV1): JsonSchema {
  const { jsonSchema, vendor } = (schema as unknown as StandardJSONSchemaV1)['~standard'];
  try {
    if (jsonSchema) return jsonSchema.input({ target: 'draft-07' });
  } catch (thrown) {
    throw invalidOption(where, `its schema cannot be shown to a model as JSON Schema: ${messageOf(thrown)}.`);
  }
  throw invalidOption(
    where,
    `this ${vendor} schema cannot describe itself as JSON Schema. Use a library that can, such as zod 4.2 or later, or give a JSON Schema.`,
  );
}

function fromStandard(schema: StandardSchemaV1, json: JsonSchema): CompiledSchema {
  const toVerdict = (result: StandardSchemaV1.Result<unknown>): Verdict => {
    if (!result.issues) return result;
    return rejection(
      result.issues.map(({ path = [], message }) => [
        path.map((part) => String(typeof part === 'object' ? part.key : part)).join('.'),
        message,
      ]),
    );
  };
  return {
    json,
    validate(value) {
      const result = schema['~standard'].validate(value);
      return result instanceof Promise ? result.then(toVerdict) : toVerdict(result);
    },
  };
}

const TYPES: unknown[] = ['object', 'array', 'string', 'number', 'integer', 'boolean', 'null'];

/** Catches the slips that no value could pass, before a request is paid for. */
function checkSatisfiable(where: string, schema: JsonSchema, root = schema): void {
  const { type = [], $ref, items, anyOf, oneOf, allOf, properties, $defs, definitions } = schema;
  const unknownType = [type].flat().find((name) => !TYPES.includes(name));
  if (unknownType)
    throw invalidOption(
      where,
      `its schema has the type ${JSON.stringify(unknownType)}. The types are ${TYPES.join(', ')}.`,
    );
  const [, group = '', name = ''] = /^#\/(\$defs|definitions)\/(\w+)$/.exec(String($ref)) ?? [];
  if (name && !Object.hasOwn(Object(root[group]), name))
    throw invalidOption(where, `its schema refers to ${$ref}, which is not in it.`);
  const named = [properties, $defs, definitions].flatMap((schemas) => Object.values(schemas ?? {}));
  for (const inner of [items, anyOf, oneOf, allOf, named].flat())
    if (isObject(inner)) checkSatisfiable(where, inner, root);
}

/** These can make a check take quadratic or exponential time, on the thread that runs the whole fleet. */
const MAY_NOT_END = /"(pattern|patternProperties|\$ref|\$(recursive|dynamic)Ref|uniqueItems)":|"format":"url"/;
const LONGEST_CHECK_MS = 2000;
let timer: Context | undefined;

/** A script's timeout is the one way to interrupt a regular expression. */
function withinTime<Result>(check: () => Result): Result {
  timer ??= createContext();
  timer.check = check;
  try {
    return runInContext('check()', timer, { timeout: LONGEST_CHECK_MS });
  } catch (thrown) {
    if (Object(thrown).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw thrown;
    throw new Error(
      `a check against it took over ${LONGEST_CHECK_MS} ms. Simplify its patterns, references and 'uniqueItems'.`,
    );
  } finally {
    timer.check = undefined;
  }
}

function fromJsonSchema(where: string, schema: JsonSchema, shown: JsonSchema | undefined): CompiledSchema {
  const text = JSON.stringify(schema);
  const json: JsonSchema = JSON.parse(text);
  const isTimed = MAY_NOT_END.test(text);
  checkSatisfiable(where, json);
  let validator: Validator | undefined;
  return {
    json: shown ?? json,
    async validate(value) {
      validator ??= await validatorOf(json);
      const check = validator.validate.bind(validator, value);
      const { valid, errors } = isTimed ? withinTime(check) : check();
      if (valid) return { value };
      return rejection(errors.map(({ instanceLocation, error }) => [instanceLocation.slice(2), error]));
    },
  };
}

function rejection(problems: [path: string, message: string][]): Verdict {
  const shown = problems
    .slice(0, MAX_PROBLEMS_SHOWN)
    .map(([path, message]) => (path ? `${path}: ${message}` : message));
  return { problem: shown.join('; ') };
}

/** Parses what a model wrote, and validates it. */
export function parseWith(schema: CompiledSchema, text: string): Verdict | Promise<Verdict> {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (thrown) {
    return { problem: `not valid JSON (${messageOf(thrown)})` };
  }
  if (text.length > LIMITS.jsonDepth && nestsTooDeeply(value))
    return { problem: `nested over ${LIMITS.jsonDepth} levels deep` };
  return schema.validate(value);
}
