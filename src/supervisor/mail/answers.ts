import type { Questions, Topic } from '../../protocol/link.js';
import { CustomCall, type CustomModel } from '../providers/custom-model.js';
import { keyring } from '../providers/keyring.js';
import { ToolRun } from '../tools/tool-run.js';
import type { Replica } from '../workspace/replica.js';
import type { TurnJob } from './turn-job.js';

type Answer<T extends Topic> = Questions[T]['answer'];

/** What the supervisor does for a running turn that asks. Each runs in the async context of the turn's caller. */
export const ANSWERS: {
  [T in Exclude<Topic, 'hold' | 'claim'>]: (
    job: TurnJob,
    question: Questions[T]['ask'],
  ) => Answer<T> | Promise<Answer<T>>;
} = {
  tool(job, call) {
    job.knownUsage = call.turnUsage;
    const run = (): Promise<Answer<'tool'>> => job.run(new ToolRun(job, call));
    return job.trace ? job.trace.withTool(call, run) : run();
  },

  generate(job, { provider, request }) {
    const model = keyring.credentials(job.providerAt(provider)).custom as CustomModel;
    return job.run(new CustomCall(model, request, (kind, text) => job.placement?.delta(kind, text)));
  },

  output: (job, text) => job.request.output?.check(text),

  permit: (job, request) => job.traffic.permit(request),

  pause: (job, backOff) => job.traffic.pause(backOff),

  async vacancy(job) {
    const stop = new AbortController();
    const result = (job.fleet.workspace.replica as Replica).vacancy(job.agent.id, job.sessionId, stop.signal);
    const { length } = await job.parkedFor(job.run({ result, abort: (reason) => stop.abort(reason) }));
    return length;
  },

  seal(job, steersTaken) {
    job.isSealed = steersTaken === job.steers.length;
    return job.isSealed;
  },
};
