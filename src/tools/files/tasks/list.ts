import { type Dirent, opendirSync } from 'node:fs';
import { join } from 'node:path';
import { inFolder } from '../../../access/pinned.js';
import type { ListInput, Task } from '../inputs.js';
import { page, printable } from './page.js';
import { task } from './task.js';

const MAX_ENTRIES = 200_000;
const ENTRIES_A_PAGE = 1000;

function readEntries(folder: string): Dirent[] {
  const entries: Dirent[] = [];
  const dir = opendirSync(folder);
  try {
    for (let entry = dir.readSync(); entry && entries.length < MAX_ENTRIES; entry = dir.readSync()) entries.push(entry);
  } finally {
    dir.closeSync();
  }
  return entries.sort((a, b) => (a.name < b.name ? -1 : 1));
}

export const listDir = task((reach, { input: { path = '.', skip } }: Task<ListInput>) => {
  const folder = reach.locate(path, 'read');
  const entries = inFolder(folder, readEntries);
  function* names() {
    for (const entry of entries) {
      if (!reach.shows(join(folder, entry.name))) continue;
      yield printable(entry.name) + (entry.isDirectory() ? '/' : entry.isSymbolicLink() ? '@' : '');
    }
  }
  const isCut = entries.length === MAX_ENTRIES;
  return page(names(), { skip, limit: ENTRIES_A_PAGE, isCut, none: 'The folder is empty.' });
});
