import { closest, distance } from 'fastest-levenshtein';
import { RookeryError } from './errors.js';

/** What an option must be. `expected` completes the sentence "… must be". */
export interface Rule {
  readonly expected: string;
  readonly required?: true;
  test(value: unknown): boolean;
}

/** A rule for every option of `Options`, so that the type and its check cannot drift apart. */
export type Rules<Options> = { readonly [Name in keyof Required<Options>]: Rule };

/** The longest delay that `setTimeout` takes. */
const MAX_DELAY_MS = 2 ** 31 - 1;

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function isJson(value: unknown): boolean {
  try {
    return JSON.stringify(value) !== undefined;
  } catch {
    return false;
  }
}

export function rule(expected: string, test: (value: unknown) => boolean): Rule {
  return { expected, test };
}

export function required(optional: Rule): Rule {
  return { ...optional, required: true };
}

export const is = {
  anything: rule('anything', () => true),
  boolean: rule('true or false', (value) => typeof value === 'boolean'),
  string: rule('a string', (value) => typeof value === 'string'),
  text: rule('a string that is not blank', (value) => typeof value === 'string' && value.trim() !== ''),
  function: rule('a function', (value) => typeof value === 'function'),
  object: rule('an object', isObject),
  jsonObject: rule('an object that JSON can hold', (value) => isObject(value) && isJson(value)),
  stringMap: rule(
    'an object of strings',
    (value) => isObject(value) && Object.values(value).every((entry) => typeof entry === 'string'),
  ),
  signal: rule('an AbortSignal', (value) => value instanceof AbortSignal),
  limit: rule(
    'a whole number from 1, or Infinity',
    (value) => value === Infinity || (Number.isInteger(value) && (value as number) >= 1),
  ),
  integer: (min: number, max = Number.MAX_SAFE_INTEGER): Rule =>
    rule(
      `a whole number from ${min}${max === Number.MAX_SAFE_INTEGER ? '' : ` to ${max}`}`,
      (value) => Number.isInteger(value) && (value as number) >= min && (value as number) <= max,
    ),
  number: (min: number, max = Number.MAX_VALUE): Rule =>
    rule(
      `a number from ${min}${max === Number.MAX_VALUE ? '' : ` to ${max}`}`,
      (value) => typeof value === 'number' && value >= min && value <= max,
    ),
  delay: (min = 1): Rule =>
    rule(
      `a number of milliseconds from ${min} to ${MAX_DELAY_MS}`,
      (value) => typeof value === 'number' && value >= min && value <= MAX_DELAY_MS,
    ),
  oneOf: (...choices: string[]): Rule =>
    rule(choices.map((choice) => `'${choice}'`).join(' or '), (value) => choices.includes(value as string)),
  arrayOf: (item: Rule): Rule =>
    rule(`an array, each item ${item.expected}`, (value) => Array.isArray(value) && Array.from(value).every(item.test)),
};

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

function unknownOption(where: string, name: string, known: string[]): RookeryError {
  const nearest = closest(name, known);
  const hint =
    distance(name, nearest) <= Math.min(3, name.length / 2)
      ? `Did you mean '${nearest}'?`
      : `The options are ${known.join(', ')}.`;
  return invalidOption(where, `unknown option '${name}'. ${hint}`);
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
      if (!found) throw unknownOption(where, name, [...byName.keys()]);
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
  return rule('an object', (value) => {
    if (isObject(value)) check(value);
    return isObject(value);
  });
}
