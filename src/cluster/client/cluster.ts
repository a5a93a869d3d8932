import { RookeryError } from '../../protocol/errors.js';
import { checkAgentId, checkSessionId, isAgentId, isSessionId } from '../../protocol/ids.js';
import { is, optionChecker, required } from '../../protocol/options.js';
import { ignore } from '../../protocol/rejections.js';
import { Connection } from '../queue/connection.js';
import { coded } from '../queue/redis.js';
import { ClusterAgent } from './agent.js';
import { type ClusterOptions, clientLimits } from './options.js';
import { RemoteTurn } from './remote-turn.js';
import { refOf } from './request.js';
import { Tracker } from './tracker.js';
import { ClusterTurn } from './turn.js';

/** Where to look for a turn whose caller chose its id. */
export interface TurnScope {
  agent: string;
  /** Default: the id, which is the session of a turn that named none. */
  session?: string | undefined;
}

export interface ClusterStats {
  /** Those that are connected and taking turns. */
  nodes: number;
  /** Waiting or running, from all clients. */
  turns: number;
}

const checkAnonymous = optionChecker<{ systemPrompt?: string }>('cluster.anonymous', { systemPrompt: is.string });
const checkScope = optionChecker<TurnScope>('cluster.turn', { agent: required(isAgentId), session: isSessionId });

/** A client of a cluster: it sends turns to the nodes, and runs none itself. */
export class Cluster implements AsyncDisposable {
  readonly #tracker: Tracker;

  private constructor(tracker: Tracker) {
    this.#tracker = tracker;
  }

  /** Fails with `BACKEND_UNAVAILABLE` if Redis cannot be reached now. Later outages are waited out. */
  static async connect(options: ClusterOptions): Promise<Cluster> {
    const limits = clientLimits(options);
    const tracker = new Tracker(await Connection.open(options), limits);
    try {
      await tracker.listen();
    } catch (error) {
      await tracker.close();
      throw error;
    }
    return new Cluster(tracker);
  }

  /** An agent that the nodes have, or can load. */
  agent(id: string): ClusterAgent {
    checkAgentId(id);
    return new ClusterAgent(this.#tracker, { agent: id });
  }

  /** Its turns carry this prompt, and run on a node's default provider, with no tools and no session. */
  anonymous(options: { systemPrompt?: string | undefined } = {}): ClusterAgent {
    checkAnonymous(options);
    return new ClusterAgent(this.#tracker, { systemPrompt: options.systemPrompt ?? '' });
  }

  /** Finds a turn that any client sent, until its outcome expires. Leaving a loop over it does not cancel it. */
  async turn(id: string, scope?: TurnScope): Promise<ClusterTurn> {
    checkSessionId(id, 'turn');
    if (scope !== undefined) checkScope(scope);
    const tracker = this.#tracker;
    const { connection } = tracker;
    const refs = scope ? [refOf(id, { agent: scope.agent, session: scope.session ?? id }), refOf(id)] : [refOf(id)];
    for (const ref of refs) {
      const text = await tracker.whileOpen(() => connection.run<string | null>('follow', ref, connection.id));
      if (!text) continue;
      const head = JSON.parse(text);
      if (scope && (head.agent !== scope.agent || head.sessionId !== (scope.session ?? head.sessionId))) continue;
      const remote = new RemoteTurn(tracker, { ref, head });
      const turn = new ClusterTurn(remote);
      remote.start();
      // It may have ended already.
      tracker.check([ref]).catch(ignore);
      return turn;
    }
    throw new RookeryError(
      'TURN_NOT_FOUND',
      `The cluster has no turn '${id}'. Its outcome may have expired. For an id that its caller chose, give { agent, session } too.`,
    );
  }

  stats(): Promise<ClusterStats> {
    const { connection } = this.#tracker;
    return this.#tracker.whileOpen(async () => {
      const turns = coded(connection.redis.hget(connection.key('totals'), 'turns'));
      const [nodes, count] = await Promise.all([connection.nodes(), turns]);
      return { nodes, turns: Number(count) };
    });
  }

  /** Sends what is still to be sent. Turns go on in the cluster, and those awaited here fail with `RUNTIME_CLOSED`. */
  close(): Promise<void> {
    return this.#tracker.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
