import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const subpaths = Object.keys(manifest.exports).flatMap((path) => /^\.\/(\w+)$/.exec(path)?.[1] ?? []);
const CORE = 'src/index.ts';
const CLI = 'src/cli/main.ts';

/** A development dependency that the source imports goes in the bundle: finding and loading it would slow each start. */
const forNode = {
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node26',
  // So does commander, for `--help`. It stays a dependency for the examples.
  external: Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies }).filter(
    (name) => name !== 'commander',
  ),
  banner: { js: 'const require = process.getBuiltinModule;' },
  preserveSymlinks: true,
  metafile: true,
  logLevel: 'warning',
};

rmSync('dist', { recursive: true, force: true });
const built = await Promise.all([buildPackage(), buildDashboard(), ...readdirSync('workers').map(buildThread)]);
writeLicences(built.flatMap(({ metafile }) => Object.keys(metafile.inputs)));
await publishSchemas();

/** Chunks stay beside the entry points, so `./workers/` resolves from any of them. */
async function buildPackage() {
  const entryPoints = {
    index: CORE,
    cli: CLI,
    ...Object.fromEntries(subpaths.map((name) => [name, `src/${name}/index.ts`])),
  };
  const options = { ...forNode, entryPoints, outdir: 'dist' };
  const { metafile } = await build({ ...options, write: false });
  return build({
    ...options,
    plugins: [keepCoreWhole(metafile.inputs)],
    logOverride: { 'ignored-bare-import': 'silent' },
  });
}

/**
 * esbuild makes a chunk for each set of entry points that share a file, which would cut the core into dozens. So every
 * file outside it, but those that `--help` loads, is made to import all of it. That changes the chunks, and runs nothing.
 */
function keepCoreWhole(inputs) {
  const loadedAtOnce = new Set([CORE, CLI]);
  for (const file of loadedAtOnce) {
    for (const { path, kind } of inputs[file]?.imports ?? []) if (kind === 'import-statement') loadedAtOnce.add(path);
  }
  const exempt = new Set([...loadedAtOnce].map((path) => resolve(path)));
  const addImport = ({ path }) => ({
    contents: `import ${JSON.stringify(resolve(CORE))};${readFileSync(path, 'utf8')}`,
    loader: 'ts',
  });
  return {
    name: 'keep-core-whole',
    setup: ({ onLoad }) => onLoad({ filter: /\.ts$/ }, (file) => (exempt.has(file.path) ? undefined : addImport(file))),
  };
}

/** One bundle for each thread. The first reply waits for a shard, whose undici is a hundred files to find and parse. */
function buildThread(file) {
  const own = file === 'shard.ts' && {
    external: [],
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 200,
    inject: ['src/provider/own-headers.ts'],
  };
  return build({ ...forNode, ...own, entryPoints: [`workers/${file}`], outdir: 'dist/workers' });
}

function buildDashboard() {
  return build({
    entryPoints: ['src/server/dashboard/page/main.tsx', 'src/server/dashboard/page/icon.svg'],
    outdir: 'dist/dashboard',
    bundle: true,
    format: 'esm',
    target: 'es2023',
    loader: { '.svg': 'copy' },
    minify: true,
    preserveSymlinks: true,
    metafile: true,
    logLevel: 'warning',
  });
}

function writeLicences(files) {
  const folders = files.flatMap((path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []);
  const notices = [...new Set(folders)].sort().map((folder) => {
    const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
    const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
    // A package that is published without its licence has a copy here.
    const path = licence ? `${folder}/${licence}` : `scripts/licences/${basename(folder)}.txt`;
    return `${name} ${version}\n\n${readFileSync(path, 'utf8')}`;
  });
  writeFileSync('dist/THIRD-PARTY.txt', notices.join(`\n${'-'.repeat(80)}\n`));
}

/** The schemas come from the code that does the checking, which has to be run for that. */
async function publishSchemas() {
  const outfile = resolve('dist/published.js');
  await build({ ...forNode, splitting: false, entryPoints: ['src/config/published.ts'], outfile });
  const { configSchema, openRpc } = await import(pathToFileURL(outfile));
  writeFileSync('dist/config.schema.json', JSON.stringify(await configSchema()));
  writeFileSync('dist/openrpc.json', JSON.stringify(await openRpc()));
  rmSync(outfile);
}
