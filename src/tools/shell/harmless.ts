import { normalize } from 'node:path';
import { type AndOr, type Command, type PipelineNode, parse, type Redirection, type Word, type WordPart } from 'unbash';
import { isCredentialPath } from '../../access/credentials.js';

/** Nobody would call a longer command plain. */
const MAX_LENGTH = 2000;

/** No flag of these writes a file or runs a program, in their GNU, BSD or BusyBox forms. */
const READERS = new Set(
  'basename cat cmp cut dirname du echo false grep head ls nl pwd stat tail tr true wc'.split(' '),
);

function flags(allowed: RegExp): (args: string[]) => boolean {
  return (args) => args.every((arg) => !arg.startsWith('-') || allowed.test(arg));
}

/** These only read, if their arguments pass. */
const GUARDED = new Map<string, (args: string[]) => boolean>([
  ['diff', flags(/^-[abiqruwN]+$/)],
  ['find', flags(/^-(i?name|i?path|type|m(ax|in)depth|size|mtime|mmin|newer|empty|not|a|o|prune|print|\d+[ckMG]?)$/)],
  ['rg', flags(/^(-[cFilnovwS]+|-[ABCm]\d*|-[egt]|--(files|glob|type))$/)],
  ['sed', ([flag, script = '', ...files]) => flag === '-n' && /^\d+(,(\d+|\$))?p$/.test(script) && flags(/^$/)(files)],
  ['sort', flags(/^-([bfhnruV]+|k[\d,]*[nr]*)$/)],
  // A second operand is a file to write.
  ['uniq', (args) => args.every((arg) => /^-[cdiu]+$/.test(arg))],
]);

/** Whether a part stands for itself, to bash and to a POSIX shell alike. */
function isLiteral(part: WordPart): boolean {
  if (part.type === 'DoubleQuoted')
    return part.parts.every(({ type, text }) => type === 'Literal' && !/[$`]/.test(text));
  return part.type === 'SingleQuoted' || (part.type === 'Literal' && isBare(part.text));
}

function isBare(text: string): boolean {
  return /^[\p{L}\p{N}_.,:/@%+=-]*$/u.test(text);
}

function isWildcard(part: WordPart): boolean {
  return part.type === 'Glob' && part.kind !== 'bracket';
}

function consistsOf({ parts, text }: Word, isAllowed: (part: WordPart) => boolean): boolean {
  return parts ? parts.every(isAllowed) : isBare(text);
}

function isQuiet(redirect: Redirection, source: string): boolean {
  return /^([12]?> ?\/dev\/null|2>&1)$/.test(source.slice(redirect.pos, redirect.end));
}

/** Whether an argument, or the value of a flag in it, may name a path outside the folder or in a credential store. */
function reachesOut(arg: string): boolean {
  return /^\/|^-.*[/.]|(^|\/)\.\.(\/|$)/.test(arg) || isCredentialPath(normalize(arg));
}

/** Whether it may show what is in a file that no operand names, such as a credential store further down. */
function readsUnnamedFiles(program: string, args: string[]): boolean {
  return program === 'rg' || program === 'diff' || (program === 'grep' && !flags(/^-[^-dfrR]*$/)(args));
}

function onlyReads({ name, prefix, args, redirects }: Command, source: string, isJailed: boolean): boolean {
  if (!name || prefix.length > 0 || !redirects.every((redirect) => isQuiet(redirect, source))) return false;
  // The parser takes this for the start of a function, and drops it when none follows.
  if (/^\s*\(/.test(source.slice(name.end))) return false;
  const isReader = READERS.has(name.text);
  // A wildcard can match a file that is named like a flag, or a secret.
  const isAllowed = isReader && isJailed ? (part: WordPart) => isLiteral(part) || isWildcard(part) : isLiteral;
  if (!args.every((arg): arg is Word => arg.type === 'Word' && consistsOf(arg, isAllowed))) return false;
  const values = args.map(({ value }) => value);
  if (!isJailed && (values.some(reachesOut) || readsUnnamedFiles(name.text, values))) return false;
  return isReader || (GUARDED.get(name.text)?.(values) ?? false);
}

/** Whether a command plainly changes nothing. When in doubt, it does not. */
export function isPlainlyReadOnly(source: string, isJailed: boolean): boolean {
  // Shells differ over line continuations, and a comment hides text from the parser.
  if (source.length > MAX_LENGTH || /[^\P{C}\n\t]|\\\n|#/u.test(source)) return false;
  const passes = (node: PipelineNode | AndOr): boolean => {
    if (node.type === 'Command') return onlyReads(node, source, isJailed);
    if (node.type === 'AndOr') return node.commands.every(passes);
    if (node.type !== 'Pipeline') return false;
    return node.prefixes.length === 0 && !node.operators.includes('|&') && node.commands.every(passes);
  };
  const { commands, errors } = parse(source);
  return !errors?.length && commands.length > 0 && commands.every((step) => !step.background && passes(step.command));
}
