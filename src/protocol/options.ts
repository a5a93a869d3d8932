import { closest, distance } from 'fastest-levenshtein';
import { RookeryError } from './errors.js';
import { LIMITS } from './limits.js';
import type { JsonSchema } from './model.js';

/** What an option must be. `expected` completes the sentence "… must be". */
export interface Rule {
  readonly expected: string;
  readonly required?: true;
  /** For editors and clients. It may allow more than `test` does, and never less. */
  readonly schema: JsonSchema;
  test(value: unknown): boolean;
}

/** A rule for every option of `Options`, so that the type and its check cannot drift apart. */
export type Rules<Options> = { readonly [Name in keyof Required<Options>]: Rule };

/** The longest delay that `setTimeout` takes. */
const MAX_DELAY_MS = 2 ** 31 - 1;

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** An object that makes its own JSON is not looked into. */
export function nestsTooDeeply(value: unknown, levelsLeft: number = LIMITS.jsonDepth): boolean {
  if (typeof value !== 'object' || value === null || typeof Object(value).toJSON === 'function') return false;
  return levelsLeft === 0 || Object.values(value).some((inner) => nestsTooDeeply(inner, levelsLeft - 1));
}

function isJson(value: unknown): boolean {
  try {
    return !nestsTooDeeply(value) && JSON.stringify(value) !== undefined;
  } catch {
    return false;
  }
}

export function rule(expected: string, test: (value: unknown) => boolean, schema: JsonSchema = {}): Rule {
  return { expected, test, schema };
}

export function required(optional: Rule): Rule {
  return { ...optional, required: true };
}

/** Says in its schema what an option is for. */
export function about(description: string, plain: Rule): Rule {
  return { ...plain, schema: { description, ...plain.schema } };
}

export function either(...rules: Rule[]): Rule {
  return rule(rules.map(({ expected }) => expected).join(', or '), (value) => rules.some(({ test }) => test(value)), {
    anyOf: rules.map(({ schema }) => schema),
  });
}

function range(kind: 'integer' | 'number', minimum: number, maximum: number | undefined, unit = ''): Rule {
  const isOfKind = kind === 'integer' ? Number.isSafeInteger : Number.isFinite;
  return rule(
    `a ${kind === 'integer' ? 'whole ' : ''}number${unit} from ${minimum}${maximum === undefined ? '' : ` to ${maximum}`}`,
    (value) => isOfKind(value) && (value as number) >= minimum && (value as number) <= (maximum ?? Infinity),
    { type: kind, minimum, ...(maximum !== undefined && { maximum }) },
  );
}

export const is = {
  anything: rule('anything', () => true),
  boolean: rule('true or false', (value) => typeof value === 'boolean', { type: 'boolean' }),
  string: rule('a string', (value) => typeof value === 'string', { type: 'string' }),
  text: rule('a string that is not blank', (value) => typeof value === 'string' && value.trim() !== '', {
    type: 'string',
  }),
  function: rule('a function', (value) => typeof value === 'function'),
  object: rule('an object', isObject, { type: 'object' }),
  false: rule('false', (value) => value === false, { const: false }),
  jsonObject: rule(
    `an object that JSON can hold, at most ${LIMITS.jsonDepth} levels deep`,
    (value) => isObject(value) && isJson(value),
    { type: 'object' },
  ),
  stringMap: rule(
    'an object of strings',
    (value) => isObject(value) && Object.values(value).every((entry) => typeof entry === 'string'),
    { type: 'object', additionalProperties: { type: 'string' } },
  ),
  signal: rule('an AbortSignal', (value) => value instanceof AbortSignal),
  limit: rule(
    'a whole number from 1, or Infinity',
    (value) => value === Infinity || (Number.isInteger(value) && (value as number) >= 1),
    { type: 'number', minimum: 1 },
  ),
  integer: (min: number, max?: number): Rule => range('integer', min, max),
  number: (min: number, max?: number): Rule => range('number', min, max),
  delay: (min = 1): Rule => range('number', min, MAX_DELAY_MS, ' of milliseconds'),
  oneOf: (...choices: string[]): Rule =>
    rule(choices.map((choice) => `'${choice}'`).join(' or '), (value) => choices.includes(value as string), {
      type: 'string',
      enum: choices,
    }),
  arrayOf: (item: Rule): Rule =>
    rule(
      `an array, each item ${item.expected}`,
      (value) => Array.isArray(value) && Array.from(value).every(item.test),
      {
        type: 'array',
        items: item.schema,
      },
    ),
  mapOf: (entry: Rule): Rule =>
    rule(
      `an object, each value ${entry.expected}`,
      (value) => isObject(value) && Object.values(value).every(entry.test),
      {
        type: 'object',
        additionalProperties: entry.schema,
      },
    ),
};

/** The JSON Schema of an object that has these options and no others. */
export function objectSchema<Options>(rules: Rules<Options>): JsonSchema {
  const entries = Object.entries<Rule>(rules);
  return {
    type: 'object',
    properties: Object.fromEntries(entries.map(([name, { schema }]) => [name, schema])),
    required: entries.filter(([, { required }]) => required).map(([name]) => name),
    additionalProperties: false,
  };
}

export function invalidOption(where: string, problem: string): RookeryError {
  return new RookeryError('INVALID_OPTION', `${where}: ${problem}`);
}

/** Names a value without showing any string in it, since a misplaced one may be a key. */
function describe(value: unknown): string {
  if (typeof value === 'string') return value.trim() === '' ? 'a blank string' : 'another string';
  if (typeof value === 'function') return 'a function';
  if (typeof value === 'object' && value !== null) return Array.isArray(value) ? 'this array' : 'this object';
  return String(value);
}

/** What to say after a name that is none of `known`. */
export function hintFor(name: string, known: readonly string[], kind = 'options'): string {
  if (known.length === 0) return `There are no ${kind}.`;
  const nearest = closest(name.slice(0, 256), known);
  return distance(name.slice(0, 256), nearest) <= Math.min(3, name.length / 2)
    ? `Did you mean '${nearest}'?`
    : `The ${kind} are ${known.join(', ')}.`;
}

/** Makes a check that throws `INVALID_OPTION`, naming the option. An option set to `undefined` counts as not set. */
export function optionChecker<Options>(where: string, rules: Rules<Options>): (options: unknown) => void {
  const byName = new Map<string, Rule>(Object.entries(rules));
  const requiredRules = [...byName].filter(([, { required }]) => required);
  return (options) => {
    if (!isObject(options)) throw invalidOption(where, 'the options must be an object.');
    for (const name in options) {
      const value = options[name];
      const found = byName.get(name);
      if (!found)
        throw invalidOption(where, `unknown option '${name.slice(0, 256)}'. ${hintFor(name, [...byName.keys()])}`);
      if (value !== undefined && !found.test(value)) {
        throw invalidOption(where, `'${name}' must be ${found.expected}, not ${describe(value)}.`);
      }
    }
    for (const [name, { expected }] of requiredRules) {
      if (options[name] === undefined) throw invalidOption(where, `'${name}' is required, and must be ${expected}.`);
    }
  };
}

/** The rule for an option that is itself an object of options. A mistake inside it throws, with its own name. */
export function nested<Options>(where: string, rules: Rules<Options>): Rule {
  const check = optionChecker(where, rules);
  const test = (value: unknown): boolean => {
    if (isObject(value)) check(value);
    return isObject(value);
  };
  return rule('an object', test, objectSchema(rules));
}
