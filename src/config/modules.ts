import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Module, ModuleContext } from '../index.js';
import { messageOf, RookeryError } from '../protocol/errors.js';
import { isModule } from '../supervisor/modules/module.js';
import type { Document, Path } from './document.js';
import type { Entry } from './entries.js';
import { PARTS, type Part, type PartName } from './parts.js';

/** A module whose failure to start is reported at its place in the file. */
export function placed(document: Document, path: Path, module: Module): Module {
  const start: Module['start'] = async (host) => {
    try {
      await module.start?.(host);
    } catch (thrown) {
      throw document.blame(path, thrown);
    }
  };
  return Object.create(module, { start: { value: start } });
}

/** One of Rookery's own. With no section, its failures are not the file's. */
export async function loadPart(
  document: Document,
  name: PartName,
  section: unknown,
  context: ModuleContext,
): Promise<Module> {
  const part: Part = await PARTS[name]();
  if (section === undefined) return part.default({} as never, context);
  const declared = document.expand(section ?? {}, [name], part.declaration.schema);
  const module = document.checked([name], () => {
    if (!part.declaration.test(declared)) throw new Error(`'${name}' must be ${part.declaration.expected}.`);
    return part.default(declared as never, context);
  });
  return placed(document, [name], module);
}

/** A package is found from the file's folder, as an import in a script there would find it. */
async function urlOf(document: Document, specifier: string): Promise<string> {
  const path = document.place(specifier);
  if (/^[.~/]/.test(specifier) || (/\.[cm]?[jt]s$/.test(specifier) && existsSync(path)))
    return pathToFileURL(path).href;
  return (await import('import-meta-resolve')).resolve(specifier, pathToFileURL(join(document.dir, '/')).href);
}

/** A file or package, whose default export is a module, or a function of its options that gives one. */
export async function loadModule(
  document: Document,
  { name, declared, path }: Entry,
  context: ModuleContext,
): Promise<Module> {
  const options = document.expand(declared, path) as object;
  try {
    const { default: exported } = await import(await urlOf(document, name));
    const isFactory = typeof exported === 'function';
    if (!isFactory && Object.keys(options).length > 0)
      throw new Error('it takes no options, since it exports no function.');
    const module = isFactory ? await exported(options, context) : exported;
    if (!isModule.test(module)) throw new Error('its default export must be a module, or a function that gives one.');
    return module;
  } catch (thrown) {
    const { message } = document.mistake(path, `module '${name}' did not load: ${messageOf(thrown)}`);
    throw new RookeryError('MODULE_FAILED', message, { cause: thrown });
  }
}
