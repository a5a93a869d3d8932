import { expose } from 'comlink';
import { comlinkEndpoint } from '../protocol/comlink.js';
import { fromErrorData } from '../protocol/errors.js';
import type { ShardControl, ShardPorts, ToShard } from '../protocol/link.js';
import { StoreClient } from '../store/client.js';
import { Definitions } from './definitions.js';
import { SessionCache } from './journal.js';
import { ShardTurn } from './shard-turn.js';
import { SupervisorLink } from './supervisor-link.js';

/** Makes this thread a shard. It serves its ports until the supervisor ends the thread. */
export function serveShard({ mail, control }: ShardPorts): void {
  const link = new SupervisorLink(mail);
  const store = new StoreClient();
  const sessions = new SessionCache(store);
  const definitions = new Definitions(link);
  const turns = new Map<number, ShardTurn>();

  function start({ turn: key, order, uses, carried }: ToShard & { type: 'start' }): void {
    const turn = new ShardTurn(key, order, definitions.equip(uses), link);
    turns.set(key, turn);
    void turn.run(sessions, carried).then((report) => {
      turns.delete(key);
      turn.flushText();
      link.outbox.send({ type: 'end', turn: key, report });
    });
  }

  function receive(message: ToShard): unknown {
    switch (message.type) {
      case 'define':
        return definitions.define(message.id, message.definition);
      case 'release':
        return definitions.release(message.ids);
      case 'start':
        return start(message);
      case 'steer':
        return turns.get(message.turn)?.steers.push(message.text);
      case 'stop':
        return turns.get(message.turn)?.cancellation.cancel(fromErrorData(message.reason));
      case 'delta':
        return turns.get(message.turn)?.hostModelSink?.[message.kind](message.text);
      case 'throttle':
        return link.throttledLanes[message.isOn ? 'add' : 'delete'](message.lane);
      case 'answer':
        return link.take(message.id)?.resolve(message.value);
      case 'refusal':
        return link.take(message.id)?.reject(fromErrorData(message.error));
    }
  }

  mail.on('message', (batch: ToShard[]) => batch.forEach(receive));
  const api: ShardControl = { ping() {}, connectStore: (port) => store.connect(port) };
  expose(api, comlinkEndpoint(control));
}
