import { readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { copyFolder, type Tally } from '../postgres/copy.js';
import { settingsOf } from '../postgres/options.js';
import { WireStore } from '../postgres/store.js';
import { Wire } from '../postgres/wire.js';
import { printable } from '../protocol/printable.js';
import { FolderReader } from '../store/sqlite/reader.js';
import { EXIT } from './exit.js';

const MOST_NOTICES = 20;
const WHAT_STAYS: Record<string, string> = { agents: "agents' home folders", modules: "modules' own files" };

function summary(what: string, { copied, present, skipped }: Tally): string {
  return `${what}: ${copied} copied, ${present} already there${skipped > 0 ? `, ${skipped} NOT copied` : ''}.`;
}

/** Whatever lies beside the store's own files. */
function leftBehind(dir: string): string[] {
  return readdirSync(dir)
    .filter((name) => !/^rookery\.(db|lock|owner)/.test(name))
    .map((name) => `  ${join(dir, name)}${Object.hasOwn(WHAT_STAYS, name) ? ` (${WHAT_STAYS[name]})` : ''}`);
}

/** `rookery copy`: a folder workspace's sessions and keyed records, into Postgres. */
export async function copyCommand(folder: string, options: { store: string }): Promise<void> {
  const settings = settingsOf({ url: options.store });
  const dir = resolve(folder);
  using source = new FolderReader(dir);
  await using target = new WireStore(await Wire.open(settings));
  let notices = 0;
  const { sessions, records } = await copyFolder(source, target, (notice) => {
    if (++notices <= MOST_NOTICES) console.error(printable(notice));
  });
  if (notices > MOST_NOTICES) console.error(`And ${notices - MOST_NOTICES} more.`);
  if (notices > 0) process.exitCode = EXIT.failure;

  console.log(`${summary('Sessions', sessions)}\n${summary('Keyed records', records)}`);
  const left = leftBehind(dir);
  const here = left.length > 0 ? `These stay behind:\n${printable(left.join('\n'))}` : 'This workspace has none.';
  console.log(`Agents' home folders and modules' own files are never copied. ${here}`);
}
