import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

const pagesIn = (folder, options) =>
  readdirSync(folder, options)
    .filter((file) => file.endsWith('.md'))
    .map((file) => join(folder, file));

const MANUAL = pagesIn('docs');
const PAGES = [...pagesIn('.'), ...MANUAL, ...pagesIn('examples', { recursive: true })];

const proseOf = (page) => readFileSync(page, 'utf8').replace(/^```.*?^```/gms, '');

/** As GitHub names them. */
const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.+)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );

const linksOf = (page) =>
  [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
    page,
    file: path ? join(dirname(page), path) : page,
    anchor,
  }));

test('every relative link leads to a file, and every anchor to a heading', () => {
  const links = PAGES.flatMap(linksOf);
  expect(links.length).toBeGreaterThan(PAGES.length);
  const isBroken = ({ file, anchor }) => !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor));
  expect(links.filter(isBroken)).toEqual([]);
});

test('the README links to every page of the manual', () => {
  const linked = linksOf('README.md').map(({ file }) => file);
  expect(MANUAL.filter((page) => !linked.includes(page))).toEqual([]);
});

test('the API page lists each error code once, and no other', () => {
  const union = /type ErrorCode =(.*?);/s.exec(readFileSync('src/protocol/errors.ts', 'utf8'))[1];
  const firstCells = proseOf('docs/api.md')
    .split('## Errors')[1]
    .match(/^\|[^|]*/gm);
  const codesIn = (text) => text.match(/[A-Z_]+/g).sort();
  expect(codesIn(firstCells.join())).toEqual(codesIn(union));
});
