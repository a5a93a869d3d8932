import { createHash } from 'node:crypto';
import { createReadStream, statSync } from 'node:fs';
import { open, rename, rm } from 'node:fs/promises';
import { extname } from 'node:path';
import { asRookeryError, RookeryError } from '../../protocol/errors.js';
import { invalidOption } from '../../protocol/options.js';
import { escaped } from '../../protocol/text.js';
import type { Journal } from '../journal.js';
import type { BatchOptions } from '../options.js';
import type { Task } from '../task.js';
import { tableOf } from './table.js';

const EXTENSIONS = ['.jsonl', '.ndjson', '.csv', '.tsv', '.xlsx'];
/** A workbook is built whole. */
const MAX_XLSX_ROWS = 100_000;
const CHUNK_SIZE = 2 ** 16;

function* inChunks(lines: Iterable<string>): Generator<Buffer> {
  let text = '';
  for (const line of lines) {
    text += line;
    if (text.length < CHUNK_SIZE) continue;
    yield Buffer.from(text);
    text = '';
  }
  yield Buffer.from(text);
}

/** JSON allows these in a string, but some readers of lines split at them. */
const LINE_BREAKS = /[\u0085\u2028\u2029]/g;

function* jsonLines(journal: Journal, task: Task): Generator<string> {
  for (const row of journal.finished()) yield `${task.line(...row).replace(LINE_BREAKS, escaped)}\n`;
}

/** The results file. It is replaced whole, and only if it is as this job left it. */
export class Output {
  readonly #options: BatchOptions;
  readonly #path: string;
  readonly #extension: string;

  constructor(options: BatchOptions) {
    const { out, input } = options;
    this.#options = options;
    this.#path = out;
    this.#extension = extname(out).toLowerCase();
    if (!EXTENSIONS.includes(this.#extension)) {
      throw invalidOption('The batch', `the output's name must end in one of ${EXTENSIONS.join(', ')}.`);
    }
    const [target, source] = [out, input].map((path) =>
      typeof path === 'string' ? statSync(path, { throwIfNoEntry: false }) : undefined,
    );
    if (target && !target.isFile()) throw invalidOption('The batch', `the output, ${out}, is not a plain file.`);
    if (target && target.ino === source?.ino && target.dev === source.dev) {
      throw invalidOption('The batch', 'the output is the same file as the input. Choose another.');
    }
  }

  checkFits(rows: number): void {
    if (this.#extension !== '.xlsx' || rows <= MAX_XLSX_ROWS) return;
    throw new RookeryError('TOO_LARGE', `An .xlsx output holds up to ${MAX_XLSX_ROWS} rows. Use .csv for ${rows}.`);
  }

  /** Throws unless the file may be replaced. Returns what the journal must list for it to stay so. */
  async claim(journal: Journal, mayBeAnothers = false): Promise<string[]> {
    if (!statSync(this.#path, { throwIfNoEntry: false })?.size) return [];
    const hash = createHash('sha256');
    for await (const chunk of createReadStream(this.#path)) hash.update(chunk);
    const digest = hash.digest('hex');
    const ours = journal.get('outputs');
    if (mayBeAnothers || ours?.includes(digest)) return [digest];
    throw new RookeryError(
      'OUTPUT_CONFLICT',
      ours
        ? `${this.#path} has been changed since this job wrote it. Move it away and run again: no finished row is sent twice.`
        : `${this.#path} exists, and this job did not write it. Move it, choose another output, or pass --overwrite.`,
    );
  }

  async write(journal: Journal, task: Task, columns: string[]): Promise<void> {
    const draft = `${this.#path}.journal-draft`;
    try {
      const hash = createHash('sha256');
      await rm(draft, { force: true });
      await using file = await open(draft, 'wx', statSync(this.#path, { throwIfNoEntry: false })?.mode);
      for (const chunk of await this.#render(journal, task, columns)) {
        hash.update(chunk);
        await file.writeFile(chunk);
      }
      await file.sync();
      journal.set('outputs', [hash.digest('hex'), ...(await this.claim(journal))]);
      await journal.sync();
      await rename(draft, this.#path);
    } catch (thrown) {
      await rm(draft, { force: true });
      throw asRookeryError(
        thrown,
        'STORE_FAILED',
        `The results are in the journal, but ${this.#path} cannot be written`,
      );
    }
  }

  async #render(journal: Journal, task: Task, columns: string[]): Promise<Iterable<Buffer>> {
    const table = tableOf(journal, columns, this.#options.schema !== undefined);
    switch (this.#extension) {
      case '.xlsx':
        return [await (await import('./xlsx.js')).xlsxBytes(table, this.#options.onNotice)];
      case '.csv':
      case '.tsv':
        return inChunks((await import('./csv.js')).csvLines(table, this.#extension === '.csv' ? ',' : '\t'));
      default:
        return inChunks(jsonLines(journal, task));
    }
  }
}
