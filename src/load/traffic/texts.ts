import type { Settings } from '../options.js';
import { Random } from './random.js';

/** Each is one token to the common tokenizers. All have four letters, so that a passage is cut by arithmetic. */
const WORDS = (
  'time year work life hand part home case week room area fact book word side kind head game line city name team idea ' +
  'body back face door food land tree road fire wind rain star ship bird fish rock hill lake town farm song film plan ' +
  'make take give find tell keep hold turn show move live read walk grow open send stay fall long high good next real'
).split(' ');
const WORD_SIZE = ' word'.length;
const CORPUS_WORDS = 2 ** 16;
const CORPUS_STREAM = -1;

/** A model that stopped early would send fewer tokens than the test asks for. */
const INSTRUCTION = 'Write a very long story with these words:';
const INSTRUCTION_TOKENS = 9;
const TAG_TOKENS = 9;

/** All the text that a test sends. */
export class Texts {
  readonly systemPrompt: string | undefined;
  readonly #settings: Settings;
  readonly #corpus: string;

  constructor(settings: Settings) {
    const random = new Random(settings.seed, CORPUS_STREAM);
    this.#settings = settings;
    this.#corpus = Array.from({ length: CORPUS_WORDS }, () => ` ${WORDS[random.below(WORDS.length)]}`).join('');
    this.systemPrompt = this.passage(settings.sharedPrefixTokens, random) || undefined;
  }

  /** No two messages of a test have the same `index`. */
  message(index: number, random: Random): string {
    const { prompts, inputTokens = 0, unique, seed } = this.#settings;
    // It goes first, since a prefix cache matches up to the first difference.
    const tag = unique ? `[${index.toString(36)}-${seed.toString(36)}] ` : '';
    if (prompts) return tag + prompts[index % prompts.length];
    const tokens = Math.max(1, random.draw(inputTokens) - (unique ? TAG_TOKENS : 0));
    const words = (count: number): string => this.passage(count, unique ? random : undefined);
    if (tokens <= INSTRUCTION_TOKENS) return tag + words(tokens);
    return `${tag}${INSTRUCTION} ${words(tokens - INSTRUCTION_TOKENS)}`;
  }

  /** Without `random`, it always begins the same. */
  passage(tokens: number, random: Random | undefined): string {
    const start = random?.below(CORPUS_WORDS) ?? 0;
    const source = this.#corpus.repeat(Math.ceil((start + tokens) / CORPUS_WORDS));
    return source.slice(start * WORD_SIZE + 1, (start + tokens) * WORD_SIZE);
  }
}
