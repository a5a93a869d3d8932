import { lstatSync } from 'node:fs';
import { atEntry, inFolder } from '../../../access/pinned.js';
import { fromFolder } from '../../../access/real-path.js';
import { asBuffer } from '../../capped-bytes.js';
import type { GlobInput, Task } from '../inputs.js';
import { page, printable } from './page.js';
import { type Findings, nothingFound, planSearch, wanted } from './search.js';
import { task } from './task.js';

const FILES_A_PAGE = 500;

export const planGlob = task((reach, { input }: Task<GlobInput>) => {
  // Ripgrep would report a mistaken path only as finding nothing.
  if (input.path) inFolder(reach.locate(input.path, 'read'), () => {});
  // The folders before the first wildcard are a path like any other, and the search starts there.
  const base = input.pattern.match(/^[^*?[{\\!]*\//)?.[0] ?? '';
  const glob = input.pattern.slice(base.length) || '*';
  const root = reach.locate(fromFolder(input.path || '.', base), 'read');
  const depth = /\*\*|^!/.test(glob) ? [] : [`--max-depth=${glob.split('/').length}`];
  return planSearch(reach, root, glob, input, ['--files', ...depth]);
});

function isFile(path: string): boolean {
  try {
    return atEntry(path, (pinned) => lstatSync(pinned).isFile());
  } catch {
    return false;
  }
}

export const reportGlob = task((reach, { input, search, output }: Findings<GlobInput>) => {
  const isWanted = wanted(reach, search);
  function* names() {
    for (const path of asBuffer(output.bytes).toString().split('\0').slice(0, -1)) {
      if (isWanted(path) && isFile(path)) yield printable(reach.nameOf(path));
    }
  }
  return page(names(), { skip: input.skip, limit: FILES_A_PAGE, isCut: output.isCut, none: nothingFound(input) });
});
