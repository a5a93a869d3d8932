import { hash } from 'node:crypto';
import { stemmer } from 'stemmer';

/** Scripts in which a space does not mark the end of each word. */
const UNSPACED = String.raw`[[\p{L}\p{M}]&&[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{sc=Hang}\p{sc=Thai}\p{sc=Laoo}\p{sc=Khmr}\p{sc=Mymr}]]`;
const RUNS = new RegExp(String.raw`(${UNSPACED}+)|[[\p{L}\p{M}\p{N}]--${UNSPACED}]+|\p{Extended_Pictographic}`, 'gv');
const IS_UNSPACED = new RegExp(UNSPACED, 'v');
const LETTERS = /\P{M}\p{M}*/gu;
/** One of these can be a word by itself. */
const WORD_LETTER = /[\p{sc=Han}\p{sc=Hang}]/u;

/** Accents, the optional vowel points of Hebrew and Arabic, and what cannot be seen. Other marks are parts of letters. */
const IGNORED = /[\u0300-\u036f]|[\u05b0-\u05bd]|[\u064b-\u0652]|(?!\u200b)\p{Default_Ignorable_Code_Point}/gu;
/** Letters that Unicode does not take apart. */
const PLAIN: Record<string, string> = { ß: 'ss', æ: 'ae', œ: 'oe', ø: 'o', ł: 'l', đ: 'd', ı: 'i', ς: 'σ' };
const NOT_PLAIN = new RegExp(`[${Object.keys(PLAIN).join('')}]`, 'g');

/** The English words that make a question of a topic. */
const FILLER = new Set(
  `a about am an and any are as at be been by could d did do does for from had has have he her his how i if in is it its
   ll m me my of on or our re s she should t that the their them there these they this to ve was we were what when where
   which who whom whose why with would you your`.split(/\s+/),
);

function fold(text: string): string {
  const bare = text.normalize('NFKD').toLowerCase().replace(IGNORED, '');
  return bare.replace(NOT_PLAIN, (letter) => PLAIN[letter] as string).normalize('NFC');
}

/** Overlapping pairs of letters match a word wherever it lies in a run, with no dictionary. */
function piecesOf(run: string): string[] {
  const letters = run.match(LETTERS) ?? [];
  if (letters.length === 1) return letters;
  const pairs = letters.slice(1).map((letter, index) => letters[index] + letter);
  return [...pairs, ...letters.filter((letter) => WORD_LETTER.test(letter))];
}

function wordsOf(text: string): string[] {
  return [...fold(text).matchAll(RUNS)].flatMap(([run, unspaced]) => (unspaced ? piecesOf(run) : run));
}

function stems(words: string[]): string[] {
  return [...new Set(Array.from(new Set(words), stemmer))];
}

/** What a text is indexed under. A change to this is a change of the stored format. */
export function termsOf(text: string): string[] {
  return stems(wordsOf(text));
}

export function queryTermsOf(query: string): string[] {
  const words = wordsOf(query);
  const telling = words.filter((word) => !FILLER.has(word));
  return stems(telling.length > 0 ? telling : words);
}

/** Finds these pieces in a run, and looks only where one of them can begin. */
function pieceFinder(pieces: readonly string[]): (run: string) => string[] {
  const wanted = new Set(pieces);
  const starts = new Set(pieces.map((piece) => piece.charCodeAt(0)));
  const lengths = [...new Set(pieces.map((piece) => piece.length))];
  return (run) => {
    const found: string[] = [];
    for (let at = 0; at < run.length; at++) {
      if (!starts.has(run.charCodeAt(at))) continue;
      for (const length of lengths) {
        const piece = run.slice(at, at + length);
        if (wanted.has(piece)) found.push(piece);
      }
    }
    return found;
  };
}

/**
 * Gives a text's terms, and its length in words. Cutting a long run into pieces is slow, so it gives only those that
 * are `wanted`, and counts each letter of the run as a word.
 */
export function matcherOf(wanted: readonly string[]): (text: string) => { terms: Set<string>; length: number } {
  const piecesIn = pieceFinder(wanted.filter((term) => IS_UNSPACED.test(term)));
  return (text) => {
    const spaced: string[] = [];
    let rest = '';
    for (const [run, unspaced] of fold(text).matchAll(RUNS)) {
      if (unspaced) rest += ` ${run}`;
      else spaced.push(run);
    }
    const words = stems(spaced);
    return { terms: new Set([...words, ...piecesIn(rest)]), length: words.length + rest.length };
  };
}

/** An index holds these in place of words. They are short and plain, whatever the word is. */
export function digestOf(salt: string, term: string): string {
  return hash('sha256', `${salt} ${term}`).slice(0, 12);
}
