import type { Model, ModelReply, ModelRequest, ReplySink } from '../protocol/model.js';
import { ModelFailure } from '../protocol/model.js';
import type { ShardTurn } from './shard-turn.js';

/** A host's own model, as one turn reaches it through the supervisor. */
export class HostModel implements Model {
  readonly #turn: ShardTurn;
  readonly #provider: number;

  constructor(turn: ShardTurn, provider: number) {
    this.#turn = turn;
    this.#provider = provider;
  }

  async generate(request: ModelRequest, sink: ReplySink): Promise<ModelReply> {
    this.#turn.hostModelSink = sink;
    try {
      const answer = await this.#turn.ask('generate', { provider: this.#provider, request });
      if ('message' in answer) return answer;
      const { kind, error, retryAfterMs } = answer;
      throw new ModelFailure(kind, error.message, { code: error.code, status: error.status, retryAfterMs });
    } finally {
      this.#turn.hostModelSink = undefined;
    }
  }
}
