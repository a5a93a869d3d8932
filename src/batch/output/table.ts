import { isObject } from '../../protocol/options.js';
import { asText, claimName } from '../input/columns.js';
import { MAX_COLUMNS } from '../intake.js';
import type { Journal } from '../journal.js';
import type { RowResult } from '../task.js';

export type Cell = string | number | boolean;

type Result = Omit<RowResult, 'id' | 'input'>;

const RESULT_COLUMNS: Record<string, (result: Result) => unknown> = {
  reply: ({ reply }) => reply,
  status: ({ status }) => status,
  error: ({ error }) => error && `${error.code}: ${error.message}`,
  finish_reason: ({ status, finishReason = 'stop' }) => (status === 'ok' ? finishReason : ''),
  input_tokens: ({ usage }) => usage?.inputTokens,
  output_tokens: ({ usage }) => usage?.outputTokens,
  cost_usd: ({ usage }) => usage?.costUsd && Number(usage.costUsd.toPrecision(10)),
};

/** An object's leaves by their paths, such as `address.city`. A list is a leaf. */
function flatten(value: unknown, path = '', leaves = new Map<string, unknown>()): Map<string, unknown> {
  if (isObject(value)) for (const key in value) flatten(value[key], path ? `${path}.${key}` : key, leaves);
  else if (path || value !== null) leaves.set(path || 'output', value);
  return leaves;
}

function toCell(value: unknown): Cell {
  return typeof value === 'number' || typeof value === 'boolean' ? value : asText(value);
}

/** The header, then each finished row: the input's columns, the structured fields, and the rest of the result. */
export function* tableOf(journal: Journal, columns: string[], isStructured: boolean): Generator<Cell[]> {
  const found = new Set<string>();
  for (const [, , result] of isStructured ? journal.finished() : []) {
    for (const path of flatten(JSON.parse(result).output).keys()) if (found.size < MAX_COLUMNS) found.add(path);
  }
  const paths = [...found];
  const taken = new Map(columns.map((name) => [name, 1]));
  const claim = (prefix: string, name: string): string => claimName(taken, taken.has(name) ? prefix + name : name);
  const resultNames = Object.keys(RESULT_COLUMNS).map((name) => claim('result.', name));
  yield [...columns, ...paths.map((path) => claim('output.', path)), ...resultNames];

  const readers = Object.values(RESULT_COLUMNS);
  for (const [, inputJson, resultJson] of journal.finished()) {
    const input = JSON.parse(inputJson);
    const result: Result = JSON.parse(resultJson);
    const leaves = flatten(result.output);
    yield [
      ...columns.map((name) => (Object.hasOwn(input, name) ? input[name] : '')),
      ...paths.map((path) => leaves.get(path)),
      ...readers.map((read) => read(result)),
    ].map(toCell);
  }
}
