import { createReadStream } from 'node:fs';
import { extname } from 'node:path';
import { fieldOf } from '../batch/input/columns.js';
import { readRows } from '../batch/input/read.js';
import { badInput, type Reading } from '../batch/input/source.js';
import { readText } from '../batch/input/text.js';
import { asRookeryError } from '../protocol/errors.js';
import { inMiB } from '../protocol/limits.js';
import { printable } from '../protocol/printable.js';

/** Prompts are held in memory, so that no request waits for the disk. */
const MAX_SIZE = 256 * 2 ** 20;

export interface PromptsFlags {
  promptColumn?: string | undefined;
  encoding?: string | undefined;
  sheet?: string | undefined;
}

function checkSize(size: number): void {
  if (size > MAX_SIZE) throw badInput(`The prompts are over the limit of ${inMiB(MAX_SIZE)}. Use a sample of them.`);
}

async function readLines(path: string, reading: Reading): Promise<string[]> {
  let whole = '';
  for await (const text of readText(createReadStream(path), reading)) {
    whole += text;
    checkSize(whole.length);
  }
  return whole.split('\n');
}

async function readColumn(path: string, column: string, reading: Reading): Promise<string[]> {
  const cells: string[] = [];
  let size = 0;
  for await (const rows of readRows(path, reading)) {
    for (const { fields, place } of rows) {
      const cell = fieldOf(fields, column);
      if (cell === null) continue;
      if (typeof cell !== 'string') {
        const columns = Object.keys(fields).join(', ');
        throw badInput(
          `Row ${place} has no text in '${column}'. Name one of its columns with --prompt-column: ${columns}.`,
        );
      }
      cells.push(cell);
      size += cell.length;
      checkSize(size);
    }
  }
  return cells;
}

/** A `.txt` file has a prompt on each line. Any other has rows, and a column of prompts. Blank ones are skipped. */
export async function readPrompts(path: string, { promptColumn, encoding, sheet }: PromptsFlags): Promise<string[]> {
  const column = promptColumn ?? 'prompt';
  const reading: Reading = {
    wanted: [column],
    encoding,
    sheet,
    onHeader() {},
    onNotice: (notice) => console.error(printable(notice)),
  };
  try {
    const isLines = promptColumn === undefined && extname(path).toLowerCase() === '.txt';
    const texts = await (isLines ? readLines(path, reading) : readColumn(path, column, reading));
    const prompts = texts.map((text) => text.trim()).filter((text) => text !== '');
    if (prompts.length === 0) throw badInput(`${path} has no prompts.`);
    return prompts;
  } catch (thrown) {
    throw asRookeryError(thrown, 'INVALID_INPUT', `${path} cannot be read`);
  }
}
