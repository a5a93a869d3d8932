import { parseArgs } from 'node:util';
import { SCENARIOS } from './scenarios/index.ts';
import { SUBJECTS } from './subjects/index.ts';

const USAGE = `Usage: npm run bench -- [options]

  --only a,b      scenarios: ${Object.keys(SCENARIOS).join(', ')}
  --subjects a,b  subjects: ${Object.keys(SUBJECTS).join(', ')}
  --quick         tiny sizes, to check that everything runs
  --profile       write a V8 CPU profile of every thread
  --patient       run the peers' memory sweeps to their full size, with no time limit
  --all-million   ask every one of the million agents, not a sample`;

function pick<Name extends string>(flag: string, list: string | undefined, from: Record<Name, unknown>): Name[] {
  const known = Object.keys(from) as Name[];
  const wanted = list?.split(',') ?? known;
  const unknown = wanted.find((name) => !Object.hasOwn(from, name));
  if (unknown !== undefined) throw new Error(`${flag} does not take '${unknown}'.`);
  return known.filter((name) => wanted.includes(name));
}

/** Exits with the usage for `--help` or a mistake. */
export function readOptions() {
  const flag = { type: 'boolean', default: false } as const;
  const list = { type: 'string' } as const;
  try {
    const { values } = parseArgs({
      options: {
        only: list,
        subjects: list,
        quick: flag,
        profile: flag,
        patient: flag,
        'all-million': flag,
        help: flag,
      },
    });
    if (values.help) {
      console.log(USAGE);
      process.exit(0);
    }
    const { quick, profile, patient, 'all-million': allMillion } = values;
    const subjects = pick('--subjects', values.subjects, SUBJECTS);
    const scenarios = pick('--only', values.only, SCENARIOS).filter(
      (name) => subjects.includes('rookery') || !SCENARIOS[name].rookeryOnly,
    );
    if (scenarios.length === 0) throw new Error('Those scenarios run only for rookery: add it to --subjects.');
    return { scenarios, subjects, settings: { quick, profile, patient, allMillion } };
  } catch (error) {
    console.error(`${(error as Error).message}\n\n${USAGE}`);
    process.exit(2);
  }
}
