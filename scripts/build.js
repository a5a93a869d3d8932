import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';

rmSync('dist', { recursive: true, force: true });

const subpaths = Object.keys(JSON.parse(readFileSync('package.json', 'utf8')).exports).flatMap(
  (path) => /^\.\/(\w+)$/.exec(path)?.[1] ?? [],
);

const common = {
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  packages: 'external',
  logLevel: 'warning',
};

const REQUIRE = `import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);`;

await Promise.all([
  // Chunks stay beside the entry points, so `./workers/` resolves from any of them.
  build({
    ...common,
    entryPoints: {
      index: 'src/index.ts',
      cli: 'src/cli/main.ts',
      ...Object.fromEntries(subpaths.map((name) => [name, `src/${name}/index.ts`])),
    },
    outdir: 'dist',
  }),
  // One bundle for each thread: a thread starts faster the fewer files it loads.
  ...readdirSync('workers').map((file) => {
    const options = { ...common, entryPoints: [`workers/${file}`], outdir: 'dist/workers' };
    // The first reply waits for a shard, whose packages are hundreds of files.
    return file === 'shard.ts' ? buildWithPackages({ ...options, banner: { js: REQUIRE } }) : build(options);
  }),
  buildWithPackages({
    entryPoints: ['src/server/dashboard/page/main.tsx', 'src/server/dashboard/page/icon.svg'],
    outdir: 'dist/dashboard',
    bundle: true,
    format: 'esm',
    target: 'es2023',
    loader: { '.svg': 'copy' },
    minify: true,
    logLevel: 'warning',
  }),
]);

await publishSchemas();

/** The schemas come from the code that does the checking, which has to be run for that. */
async function publishSchemas() {
  const outfile = resolve('dist/published.js');
  await build({ ...common, splitting: false, entryPoints: ['src/config/published.ts'], outfile });
  const { configSchema, openRpc } = await import(pathToFileURL(outfile));
  writeFileSync('dist/config.schema.json', JSON.stringify(await configSchema()));
  writeFileSync('dist/openrpc.json', JSON.stringify(await openRpc()));
  rmSync(outfile);
}

/** Puts the packages in the bundle, and their licences beside it. */
async function buildWithPackages(options) {
  const { metafile } = await build({
    ...options,
    packages: 'bundle',
    metafile: true,
    preserveSymlinks: true,
  });
  const folders = Object.keys(metafile.inputs).flatMap(
    (path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? [],
  );
  const notices = [...new Set(folders)].map((folder) => {
    const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
    const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
    return `${name} ${version}\n\n${readFileSync(`${folder}/${licence}`, 'utf8')}`;
  });
  writeFileSync(`${options.outdir}/THIRD-PARTY.txt`, notices.join(`\n${'-'.repeat(80)}\n`));
}
