import { Tokenizer, TokenParser } from '@streamparser/json';
import { asRookeryError } from '../../protocol/errors.js';
import { isObject } from '../../protocol/options.js';
import { badInput, checkRowSize, type RowGroups, type SourceRow } from './source.js';

const LONG_NUMBER = /\d{16}/;

/** Keeps as text a whole number that JavaScript would round, such as a 64-bit id. */
class ExactTokenizer extends Tokenizer {
  protected override parseNumber(text: string): number {
    return (/^-?\d+$/.test(text) && !Number.isSafeInteger(Number(text)) ? text : Number(text)) as number;
  }
}

function exactParser(path: string, onValue: (value: unknown) => void) {
  const tokenizer = new ExactTokenizer();
  const parser = new TokenParser({ paths: [path], keepStack: false });
  tokenizer.onToken = (token) => parser.write(token);
  parser.onValue = ({ value }) => onValue(value);
  return { write: (text: string) => tokenizer.write(text), isEnded: () => parser.isEnded };
}

export function toRow(value: unknown, place: number): SourceRow {
  if (isObject(value)) return { fields: value, place };
  throw badInput(`Row ${place} is not an object. Each row must be one, such as {"text": "…"}.`);
}

function parseLine(line: string, place: number): SourceRow {
  try {
    let value: unknown = JSON.parse(line);
    if (LONG_NUMBER.test(line)) {
      exactParser('$', (exact) => {
        value = exact;
      }).write(line);
    }
    return toRow(value, place);
  } catch (thrown) {
    throw asRookeryError(
      thrown,
      'INVALID_INPUT',
      `The input must be an array of objects, or one whole object a line, and line ${place} is neither`,
    );
  }
}

export async function* readJsonLines(text: AsyncIterable<string>): RowGroups {
  let place = 0;
  let rest = '';
  const parse = (lines: string[]): SourceRow[] =>
    lines.flatMap((line) => {
      place++;
      return line.trim() === '' ? [] : parseLine(line.trim(), place);
    });
  for await (const chunk of text) {
    const lines = chunk.split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() as string;
    yield parse(lines);
    checkRowSize(rest.length, place + 1);
  }
  yield parse([rest]);
}

export async function* readJsonArray(text: AsyncIterable<string>): RowGroups {
  const rows: SourceRow[] = [];
  let count = 0;
  let sizeOfRow = 0;
  const parser = exactParser('$.*', (value) => rows.push(toRow(value, ++count)));
  for await (const chunk of text) {
    try {
      parser.write(chunk);
    } catch (thrown) {
      throw asRookeryError(thrown, 'INVALID_INPUT', `The input is not valid JSON at row ${count + 1}`);
    }
    sizeOfRow = rows.length > 0 ? 0 : sizeOfRow + chunk.length;
    checkRowSize(sizeOfRow, count + 1);
    yield rows.splice(0);
  }
  if (!parser.isEnded()) throw badInput(`The JSON array breaks off after row ${count}. Check that the file is whole.`);
}
