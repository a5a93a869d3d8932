import { parse, relative, sep } from 'node:path';
import picomatch from 'picomatch';
import { CREDENTIAL_STORES } from '../../../access/credentials.js';
import { isWithin } from '../../../access/paths.js';
import type { Reach } from '../../../access/reach.js';
import type { CappedBytes } from '../../capped-bytes.js';
import type { GlobInput, Task } from '../inputs.js';
import type { RipgrepCommand } from '../ripgrep.js';

export interface Search {
  /** A checked real path. */
  root: string;
  /** What a path must match, from `root`. */
  glob: string | undefined;
  command: RipgrepCommand;
}

/** What ripgrep printed. It walks the disk unpinned, so nothing in here is shown until it has been confirmed. */
export interface Findings<Input> extends Task<Input> {
  search: Search;
  output: CappedBytes;
}

const ALWAYS = [
  '--no-config',
  '--no-ignore-global',
  '--no-messages',
  '--no-ignore-messages',
  '--hidden',
  '--null',
  // One thread for each search, and the same order on every page.
  '--sort=path',
  '--glob=!.git',
  ...CREDENTIAL_STORES.map((store) => `--iglob=!**/${store.join('/')}`),
];

/** A glob's last name, if ripgrep reads it just as picomatch does. */
const PLAIN_LAST_NAME = /(?:^|\/)(?![^/]*\*\*)([\w*?.-]+(?:\{\w+(?:,\w+)+\})?)$/;

/** Spares ripgrep most of the files that cannot match. It is given as a file type, since a glob would overrule .gitignore. */
function narrowing(glob: string | undefined): string[] {
  const name = glob?.startsWith('!') ? undefined : glob?.match(PLAIN_LAST_NAME)?.[1];
  return name ? [`--type-add=wanted:${name}`, '--type=wanted'] : [];
}

export function planSearch(
  reach: Reach,
  root: string,
  glob: string | undefined,
  input: GlobInput,
  args: string[],
): Search {
  // Ripgrep matches globs from its own folder, so at the top they see the whole of each path.
  const cwd = parse(root).root;
  const closed = reach.closed
    .filter((path) => isWithin(root, path))
    .map(
      (path) =>
        `--glob=!/${relative(cwd, path)
          .split(sep)
          .join('/')
          .replace(/[\\*?[\]{} ]/g, '\\$&')}`,
    );
  const ignoring = input.includeIgnored ? ['--no-ignore'] : [];
  // A host's repository is likely to ignore the whole workspace.
  if (reach.privateDir && isWithin(reach.privateDir, root)) ignoring.push('--no-ignore-parent');
  return {
    root,
    glob,
    command: { cwd, args: [...ALWAYS, ...closed, ...ignoring, ...narrowing(glob), ...args, '--', root] },
  };
}

/** Tells which of the paths that ripgrep printed are both asked for and within reach. */
export function wanted(reach: Reach, { root, glob }: Search): (path: string) => boolean {
  // Parentheses are common in the names of folders, and picomatch would take them as a regular expression's.
  const matches = glob ? picomatch(glob.replace(/(?<!\\)[()|]/g, '\\$&'), { dot: true, posix: true }) : () => true;
  return (path) => isWithin(root, path) && matches(relative(root, path).split(sep).join('/')) && reach.shows(path);
}

export function nothingFound({ includeIgnored }: GlobInput): string {
  return includeIgnored ? 'No matches.' : 'No matches. To search what .gitignore leaves out, set includeIgnored.';
}
