import { lstatSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { atEntry } from '../../../access/pinned.js';
import { asBuffer } from '../../capped-bytes.js';
import type { GrepInput, Task } from '../inputs.js';
import { withTextFile } from './open-file.js';
import { page, printable } from './page.js';
import { type Findings, nothingFound, planSearch, wanted } from './search.js';
import { task } from './task.js';

const LINES_A_PAGE = 250;
const FORMAT = [
  '--with-filename',
  '--line-number',
  '--byte-offset',
  '--max-columns=400',
  '--max-columns-preview',
  '--crlf',
  '--no-mmap',
];
/** Path, line number, `:` for a match or `-` for context, byte offset, text, and ripgrep's note on a long line. */
const PRINTED_LINE = /^([^\0]+)\0(\d+)([:-])(\d+)[:-](.*?)( \[\.\.\. [\w ]+\])?\r?$/s;

interface Hit {
  path: string;
  /** Such as `:12:`. */
  label: string;
  offset: number;
  bytes: Buffer;
  note: string;
}

/** A bare name matches at any depth. A path may start at the folder that is searched, or spell that folder out. */
function globFrom(folderNames: string[], glob: string): string {
  const not = glob.startsWith('!') ? '!' : '';
  const path = glob.slice(not.length).replace(/\/$/, '/**');
  if (!path.includes('/')) return `${not}**/${path}`;
  const folder = folderNames.find((name) => path.startsWith(`${name}/`));
  return not + (folder ? path.slice(folder.length + 1) : path);
}

export const planGrep = task((reach, { input }: Task<GrepInput>) => {
  const { pattern, path = '.', glob, literal, ignoreCase, context = 0, filesOnly } = input;
  if (/[\0\n]/.test(pattern)) throw new Error('The pattern must be one line of text: each line is searched by itself.');
  const root = reach.locate(path, 'read');
  const isFolder = atEntry(root, (pinned) => lstatSync(pinned).isDirectory());
  // Ripgrep reads whatever is named to it, even a FIFO, so this refuses all but text first.
  if (!isFolder) withTextFile(root, path, () => {});
  const files = isFolder && glob ? globFrom([root, reach.nameOf(root)], glob) : undefined;
  return planSearch(reach, root, files, input, [
    ...FORMAT,
    ...(literal ? ['--fixed-strings'] : []),
    ...(ignoreCase ? ['--ignore-case'] : []),
    filesOnly ? '--max-count=1' : `--context=${context}`,
    '--regexp',
    pattern,
  ]);
});

/** Latin-1 keeps each byte as it is, so that a line can be compared with the file whatever its encoding. */
function* hitsIn(output: Uint8Array): Generator<Hit> {
  let printed = '';
  for (const piece of asBuffer(output).toString('latin1').split('\n').slice(0, -1)) {
    // Each result starts with an absolute path, which may itself have a line end in it.
    printed = isAbsolute(piece) || printed.includes('\0') ? piece : `${printed}\n${piece}`;
    const [, path, line, kind, offset, text = '', note = ''] = PRINTED_LINE.exec(printed) ?? [];
    if (path === undefined) continue;
    yield {
      path: Buffer.from(path, 'latin1').toString(),
      label: `${kind}${line}${kind}`,
      offset: Number(offset),
      bytes: Buffer.from(text, 'latin1'),
      note,
    };
  }
}

/** Whether the file that is truly at the path has the line. If not, ripgrep may have been led to another. */
function isInFile({ path, offset, bytes }: Hit): boolean {
  try {
    return withTextFile(path, path, ({ start, read }) => read(start + offset, bytes.length).equals(bytes));
  } catch {
    return false;
  }
}

export const reportGrep = task((reach, { input, search, output }: Findings<GrepInput>) => {
  const isWanted = wanted(reach, search);
  function* lines() {
    for (const hit of hitsIn(output.bytes)) {
      if (!isWanted(hit.path) || !isInFile(hit)) continue;
      const name = printable(reach.nameOf(hit.path));
      yield input.filesOnly ? name : `${name}${hit.label}${hit.bytes}${hit.note}`;
    }
  }
  return page(lines(), { skip: input.skip, limit: LINES_A_PAGE, isCut: output.isCut, none: nothingFound(input) });
});
