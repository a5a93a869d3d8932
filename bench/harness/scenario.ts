import type { FigureName } from '../report/figures.ts';
import type { ScenarioName } from '../scenarios/index.ts';
import type { SubjectName } from '../subjects/index.ts';

export interface Settings {
  /** Tiny sizes, which show that everything works and measure nothing well. */
  quick: boolean;
  /** Memory sweeps run to their full size, however long that takes. */
  patient: boolean;
  allMillion: boolean;
}

/** What one fresh process is asked to do. */
export interface Job extends Settings {
  scenario: ScenarioName;
  subject: SubjectName;
  baseUrl: string;
}

export interface Measurement {
  figures: Partial<Record<FigureName, number>>;
  /** The fleet size at which a sweep stopped, if that was short of its goal. */
  stoppedAt?: number | undefined;
  /** Goes only into the JSON. */
  details?: object;
}

/** A scenario's file exports this as `run`. It throws if the work was not really done. */
export type Scenario = (job: Job) => Promise<Measurement>;
