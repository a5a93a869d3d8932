import { basename, dirname } from 'node:path';
import { type Document, isMap, isScalar, parseDocument } from 'yaml';
import { SKILL_LIMITS } from './limits.js';
import { refusal } from './refusal.js';

export interface Heading {
  name: string;
  /** One line. */
  description: string;
  /** Its author keeps it from models. */
  isHidden: boolean;
}

const OPENING = /^\s*-{3,}[ \t]*(?=\n)/;
const CLOSING = /\n(?:-{3,}|\.{3})[ \t]*(?:\n|$)/;
/** A top-level field, with the indented lines that continue it. */
const FIELD = /(?<=\n)([\w-]+):([^\n]*(?:\n+[ \t][^\n]*)*)/g;
/** Wider than the format's lower case and hyphens, which published skills do not keep to. */
const NAME = /^[\p{L}\p{N}][\p{L}\p{M}\p{N} ._:-]{0,63}$/u;

/** `yaml` keeps the line numbers that it has in the file. */
export function splitSkillFile(file: string, text: string): { yaml: string; instructions: string } {
  const lines = text.replace(/\r\n?/g, '\n');
  const opening = OPENING.exec(lines)?.[0];
  if (!opening)
    throw refusal(file, "has no front matter. Start it with 'name:' and 'description:' between two lines of ---.");
  const rest = lines.slice(opening.length);
  const closing = CLOSING.exec(rest);
  if (!closing) throw refusal(file, 'has front matter that never ends. Close it with a line of ---.');
  return {
    yaml: lineEndsOf(opening) + rest.slice(0, closing.index),
    instructions: rest.slice(closing.index + closing[0].length).trim(),
  };
}

export function parseHeading(file: string, text: string): Heading {
  const fields = parseFields(file, splitSkillFile(file, text).yaml);
  const textOf = (key: string): string => {
    const value = fields.get(key) ?? '';
    if (typeof value !== 'string') throw refusal(file, `has a '${key}' that is not text. Put it in quotes.`);
    return value.replace(/[\s\p{Cc}]+/gu, ' ').trim();
  };

  const name = (textOf('name') || basename(dirname(file))).normalize();
  if (!NAME.test(name)) throw refusal(file, "needs a 'name' of at most 64 letters, digits and hyphens.");
  const description = textOf('description');
  if (!description) throw refusal(file, "has no 'description'. Add one that says when to use the skill.");
  if (description.length > SKILL_LIMITS.descriptionSize) {
    throw refusal(file, `has a 'description' of over ${SKILL_LIMITS.descriptionSize} characters. Shorten it.`);
  }
  return { name, description, isHidden: /^(true|yes|on)$/i.test(textOf('disable-model-invocation')) };
}

function parseFields(file: string, yaml: string): Document {
  if (yaml.length > SKILL_LIMITS.frontMatterSize) {
    throw refusal(file, `has over ${SKILL_LIMITS.frontMatterSize} characters of front matter. Shorten it.`);
  }
  const asWritten = parse(yaml);
  const fields = isSound(asWritten) ? asWritten : parse(yaml.replace(FIELD, quoteIfProse));
  const [error] = fields.errors;
  if (!error) return fields;
  const line = lineEndsOf(yaml.slice(0, error.pos[0])).length + 1;
  throw refusal(file, `has front matter that is not valid YAML, on line ${line}: ${error.message}.`);
}

/** Every value is a string, so that a skill can be named `2048`. */
function parse(yaml: string): Document {
  return parseDocument(yaml, { schema: 'failsafe', prettyErrors: false });
}

/** Whether YAML read it as it was meant. It would take `[beta]` for a list, and cut `Posts to #general` at the `#`. */
function isSound(fields: Document): boolean {
  if (fields.errors.length > 0 || !isMap(fields.contents)) return false;
  const description = fields.get('description', true);
  if (!isScalar(description)) return !description;
  return description.type !== 'PLAIN' || !(description.comment || description.tag || description.anchor);
}

/** People type values as prose, with colons, brackets and stray quotes. */
function quoteIfProse(field: string, key: string, value: string): string {
  return isSound(parse(field)) ? field : `${key}: ${JSON.stringify(value)}${lineEndsOf(value)}`;
}

function lineEndsOf(text: string): string {
  return text.replace(/[^\n]+/g, '');
}
