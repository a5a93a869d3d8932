import { asText, fieldOf } from './input/columns.js';
import { badInput, type Fields } from './input/source.js';

/** A name has no quote at its start, so that JSON such as `{{"a": 1}}` stays text. */
const PLACEHOLDER = /(?<!\\)\{\{\s*([^{}"\s](?:[^{}]*[^{}\s])?)\s*\}\}/;

/** Text with `{{Column Name}}` in it. It is filled in one pass, so a cell that looks like a template stays as it is. */
export class Template {
  readonly columns: string[];
  /** The text before each column, and after the last. */
  readonly #texts: string[];

  constructor(source: string) {
    const parts = source.split(PLACEHOLDER);
    this.columns = parts.filter((_, at) => at % 2 === 1);
    this.#texts = parts.filter((_, at) => at % 2 === 0).map((text) => text.replaceAll('\\{{', '{{'));
  }

  fill(fields: Fields): string {
    let text = this.#texts[0] as string;
    for (const [at, column] of this.columns.entries()) {
      const value = fieldOf(fields, column);
      if (value === undefined) throw badInput(`This row has no '${column}'.`);
      text += asText(value) + this.#texts[at + 1];
    }
    return text;
  }
}
