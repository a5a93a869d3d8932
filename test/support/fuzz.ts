import * as fc from 'fast-check';

const seed = Number(process.env.FUZZ_SEED ?? 1);
const scale = Number(process.env.FUZZ_SCALE ?? 1);

/** The settings for about this many cases. `npm run fuzz` multiplies them, and takes another seed. */
export const runs = (count) => ({ seed, numRuns: Math.ceil(count * scale) });

/** Checks a property, given as its arbitraries and then its predicate. */
export const forAll = (count, ...parts) => fc.assert(fc.property(...parts), runs(count));

/** For a subject that is slow to start, and can take all its cases at once. */
export const samples = (count, arbitrary) => fc.sample(arbitrary, runs(count));

export const oneOf = (...choices) => fc.constantFrom(...choices);
export const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
export const between = (min, max) => fc.integer({ min, max });

/** Text put together from these pieces, each a string or an arbitrary of strings. */
export function madeOf(pieces, maxLength = 10, minLength = 0) {
  const unit = fc.oneof(...pieces.map((piece) => (typeof piece === 'string' ? fc.constant(piece) : piece)));
  return fc.array(unit, { minLength, maxLength, size: 'max' }).map((parts) => parts.join(''));
}

export const anyCharacter = fc.string({ unit: 'binary', minLength: 1, maxLength: 1 });

/** Well-formed, and rich in what parsers trip on. */
export const awkwardText = madeOf([...'a "\'\\\n\r\t{}[]<>:,#$é日😀\u2028', 'data:', anyCharacter]);

const AWKWARD_VALUES = [null, true, 0, -1, 1.5, 1e21, '', ' ', '\0', '__proto__', 'constructor', [], {}, [null], [[]]];
const anyValue = fc.oneof(oneOf(...AWKWARD_VALUES, { toString: 1 }), fc.jsonValue({ maxDepth: 1 }));

function pathsIn(value) {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) => [[key], ...pathsIn(inner).map((path) => [key, ...path])]);
}

/** A copy of a JSON value in which one thing, at any depth, is replaced or left out. */
export function damaged(value) {
  return fc.tuple(oneOf(...pathsIn(value)), fc.option(anyValue, { nil: undefined })).map(([path, replacement]) => {
    const copy = structuredClone(value);
    path.slice(0, -1).reduce((parent, key) => parent[key], copy)[path.at(-1)] = replacement;
    return JSON.parse(JSON.stringify(copy));
  });
}

/** Cuts bytes or text into pieces, whose sizes go round `sizes`. */
export function cut(whole, sizes) {
  const pieces = [];
  for (let at = 0; at < whole.length; at += pieces.at(-1).length) {
    pieces.push(whole.slice(at, at + sizes[pieces.length % sizes.length]));
  }
  return pieces;
}

export const pieceSizes = (max) => fc.array(between(1, max), { minLength: 1, maxLength: 8 });

/** The error that some work fails with, if it fails. */
export async function refusalOf(work) {
  try {
    await work();
  } catch (error) {
    return error;
  }
}

/** Words that show a slip of the program, where a refusal of its input was due. */
export const SLIP = /Cannot (read|convert|destructure)|is not (a function|iterable)|call stack|\[object Object\]/;
