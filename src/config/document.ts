import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import { closest } from 'fastest-levenshtein';
import {
  isMap,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseDocument,
  visit,
  type YAMLError,
  type YAMLMap,
} from 'yaml';
import { asRookeryError, messageOf, RookeryError } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { JsonSchema } from '../protocol/model.js';
import { isObject, nestsTooDeeply } from '../protocol/options.js';
import { blankFor, schemaAt, takesOnly, typed, withVariables } from './values.js';

/** Keys, and places in lists, from the top of the file. */
export type Path = readonly (string | number)[];

/** A key and its value, or a place in a list and its item. */
interface Child {
  name: string | number;
  offset: number | undefined;
  node: unknown;
}

function childrenOf(node: unknown): Child[] {
  if (isSeq(node)) return node.items.map((item, at) => ({ name: at, offset: (item as Node)?.range?.[0], node: item }));
  if (!isMap(node)) return [];
  return node.items.map(({ key, value }) => ({ name: String(key), offset: (key as Node)?.range?.[0], node: value }));
}

/** The nearest key or value that is `name`, under `node`. A key under one called `parent` wins. */
function find(node: unknown, name: string, parent: string): Child | undefined {
  const found: Child[] = [];
  const queue: Child[] = [{ name: '', offset: undefined, node }];
  for (const { name: above, node } of queue) {
    for (const child of childrenOf(node)) {
      if (child.name === name && above === parent) return child;
      if (child.name === name || (isScalar(child.node) && child.node.value === name)) found.push(child);
      queue.push(child);
    }
  }
  return found[0];
}

/** The slips that people make most, which the parser's own names for them do not explain. */
function adviceFor({ code, pos }: YAMLError, text: string): string {
  if (code === 'TAG_RESOLVE_FAILED') return ` A variable is \${NAME}, and text that starts with ! needs quotes.`;
  if (text.startsWith('${', pos[0] - 1)) return ` Inside { } or [ ], \${NAME} needs quotes.`;
  return code.endsWith('IMPLICIT_KEY')
    ? ` Check the indent and the plain space after each key, and quote text with ': '.`
    : '';
}

/** A YAML file. Each mistake is reported with its line, and never with a value, which may be a secret. */
export class Document {
  readonly dir: string;
  readonly data: unknown;
  readonly #file: string;
  readonly #lines = new LineCounter();
  readonly #root: unknown;

  constructor(file: string, text: string) {
    this.#file = file;
    this.dir = dirname(resolve(file));
    // The parser's own search for repeated keys takes quadratic time, and its warnings would print what a key holds.
    const options = { prettyErrors: false, merge: true, uniqueKeys: false, logLevel: 'error' } as const;
    const parsed = parseDocument(text, { ...options, lineCounter: this.#lines });
    // An unknown tag is only a warning to the parser, which would take `!env KEY` for the text KEY.
    const error = parsed.errors[0] ?? parsed.warnings.find(({ code }) => code === 'TAG_RESOLVE_FAILED');
    if (error) {
      const kind = error.code.toLowerCase().replaceAll('_', ' ');
      throw this.#mistakeAt(error.pos[0], `this is not valid YAML (${kind}).${adviceFor(error, text)}`);
    }
    visit(parsed, { Map: (_, map) => this.#checkKeys(map) });
    this.#root = parsed.contents;
    this.data = this.checked([], () => parsed.toJS() ?? {});
    if (nestsTooDeeply(this.data)) {
      throw this.#mistakeAt(
        0,
        `it is nested over ${LIMITS.jsonDepth} levels deep. Look for an alias inside its own anchor.`,
      );
    }
  }

  static async read(file: string): Promise<Document> {
    const text = await readFile(file, 'utf8').catch((thrown) => {
      throw asRookeryError(thrown, 'INVALID_OPTION', `The configuration must be a YAML file, and ${file} failed`);
    });
    return new Document(file, text);
  }

  /** Fills in variables, after parsing, so that no value of one can change the file's structure. */
  expand(value: unknown, path: Path, schema?: JsonSchema): unknown {
    const inner = (item: unknown, name: string | number) => this.expand(item, [...path, name], schemaAt(schema, name));
    if (Array.isArray(value)) return value.map(inner);
    if (isObject(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, inner(item, key)]));
    if (value === null) return blankFor(schema);
    if (typeof value === 'string')
      return typed(
        this.checked(path, () => withVariables(value)),
        schema,
      );
    // As it was typed: the number of `007` or `1.10` is not its text.
    const node = takesOnly('string', schema) && isMap(this.#root) && this.#root.getIn(path, true);
    return isScalar(node) ? node.source : value;
  }

  /** A path in the file starts from the file's folder, or with `~` from the user's. */
  place(path: string): string {
    return resolve(this.dir, path.replace(/^~(?=$|\/)/, homedir));
  }

  checkName(kind: string, name: string, known: readonly string[], path: Path): void {
    if (known.includes(name)) return;
    const hint = known.length > 0 ? ` Did you mean '${closest(name, known)}'?` : '';
    throw this.mistake(path, `there is no ${kind} '${name}'.${hint}`, name);
  }

  checked<Result>(path: Path, check: () => Result): Result {
    try {
      return check();
    } catch (thrown) {
      throw this.blame(path, thrown);
    }
  }

  /** An option check's message is `where: problem`, and quotes the option at fault first. That finds its line. */
  blame(path: Path, thrown: unknown): RookeryError {
    const message = messageOf(thrown);
    if (message.startsWith(`${this.#file}, line `)) return thrown as RookeryError;
    const [, where = '', problem = message] = /^([\w. -]+(?:'[^']*')?): (.*)$/s.exec(message) ?? [];
    // A `where` such as "Cron job 'daily'" ends with the key that the option is under.
    const parent = /'(.*)'$/.exec(where)?.[1] ?? where;
    const { code = 'INVALID_OPTION' } = thrown instanceof RookeryError ? thrown : {};
    return new RookeryError(code, this.mistake(path, problem, /'([^']+)'/.exec(problem)?.[1], parent).message);
  }

  /** At `culprit`, if that is under `path`, and else at the last key of `path` that the file has. */
  mistake(path: Path, problem: string, culprit?: string, parent = ''): RookeryError {
    let node = this.#root;
    let offset = 0;
    for (const name of path) {
      const child = childrenOf(node).find((each) => each.name === name);
      node = child?.node;
      offset = child?.offset ?? offset;
    }
    return this.#mistakeAt(
      (culprit === undefined ? undefined : find(node, culprit, parent)?.offset) ?? offset,
      problem,
    );
  }

  #checkKeys({ items }: YAMLMap): void {
    const seen = new Set<unknown>();
    for (const { key } of items) {
      if (!isScalar(key)) continue;
      if (seen.has(key.value)) throw this.#mistakeAt(key.range?.[0] ?? 0, 'this is not valid YAML (duplicate key).');
      seen.add(key.value);
    }
  }

  #mistakeAt(offset: number, problem: string): RookeryError {
    return new RookeryError('INVALID_OPTION', `${this.#file}, line ${this.#lines.linePos(offset).line}: ${problem}`);
  }
}
