import { readFileSync } from 'node:fs';
import { type Command, Option } from 'commander';
import type { Method, OpenRpc, Parameter } from '../operations/open-rpc.js';
import { choicesOf } from '../protocol/schema-choices.js';
import { json, modelFlags, number, storageFlags, withFlags } from './flags.js';

const dashed = (name: string): string => name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);

/** Text stays text wherever text is allowed, so that a message that looks like JSON is still a message. */
function flagFor({ name, description, schema }: Parameter): Option {
  const choices = choicesOf(schema);
  const has = (type: string): boolean => choices.some((choice) => choice.type === type);
  const flag = (value: string): Option => new Option(`--${dashed(name)}${value}`, description);
  if (schema.enum) return flag(' <choice>').choices(schema.enum as string[]);
  if (has('string')) return flag(' <text>');
  if (has('number') || has('integer')) return flag(' <number>').argParser(number);
  if (has('boolean')) return flag('');
  if (Object(schema.items).type !== 'string') return flag(' <json>').argParser(json);
  return flag(' <text>').argParser((text, before: string[] = []) => [...before, text]);
}

/** Where a call goes, and how its result is printed. */
export function callFlags(): Option[] {
  return [
    new Option('--params <json>', 'the parameters, as a JSON object, or - for standard input'),
    new Option('--json', 'print the result, or the error, as one line of JSON'),
    new Option('--url <url>', 'a running server, whose token is ROOKERY_TOKEN (default: run here)').env('ROOKERY_URL'),
    ...modelFlags(),
    ...storageFlags(),
  ].map((flag) => flag.helpGroup('Where and how:'));
}

/** A required parameter can be given by its place, or by its flag. */
function addMethod(group: Command, verb: string, { name: method, summary, params }: Method): void {
  const command = group.command(dashed(verb)).description(summary);
  const flags = params.map(flagFor);
  const placed = params.filter(({ required }) => required);
  placed.forEach(({ name, description }, at) => {
    const flag = (flags[at] as Option).hideHelp();
    command.argument(
      `[${name}]`,
      `${description ?? ''} Required: here, or as ${flag.long}.`.trim(),
      flag.parseArg as never,
    );
  });
  withFlags(
    command,
    flags,
    callFlags().filter(({ long }) => !flags.some((flag) => flag.long === long)),
  );
  for (const { name, schema } of params) {
    if (choicesOf(schema).some((choice) => choice.const === false))
      command.option(`--no-${dashed(name)}`, `Sets '${name}' to false.`);
  }
  command.action(async () => {
    const options = command.opts();
    const named = params.map(({ name }, at) => [name, command.processedArgs[at] ?? options[name]]);
    // A parameter that shares a flag with the fleet is not the fleet's, but for a model, which may be needed by both.
    const own = Object.entries(options).filter(
      ([name]) => name === 'model' || !params.some((param) => param.name === name),
    );
    const { callCommand } = await import('./call-command.js');
    await callCommand(
      method,
      Object.fromEntries(own),
      Object.fromEntries(named.filter(([, value]) => value !== undefined)),
    );
  });
}

/** A subcommand for each operation of Rookery's own, from the document that the build writes. */
export function addOperationCommands(program: Command): void {
  const { methods }: OpenRpc = JSON.parse(readFileSync(new URL('./openrpc.json', import.meta.url), 'utf8'));
  const partsOf = ({ name }: Method) => name.split('.') as [group: string, verb: string];
  for (const name of new Set(methods.map((method) => partsOf(method)[0]))) {
    const own = methods.filter((method) => partsOf(method)[0] === name);
    const group = program.command(name).description(own.map((method) => dashed(partsOf(method)[1])).join(', '));
    // Building every flag of every group would slow each command's start.
    if (process.argv.includes(name)) for (const method of own) addMethod(group, partsOf(method)[1], method);
  }
}
