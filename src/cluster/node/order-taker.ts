import { asRookeryError, toErrorData } from '../../protocol/errors.js';
import { ignore } from '../../protocol/rejections.js';
import type { Agent } from '../../supervisor/agent.js';
import type { Turn } from '../../supervisor/turn.js';
import type { Connection } from '../queue/connection.js';
import type { Answer, Order } from '../queue/messages.js';

type CarryOut = (order: Order) => boolean | Promise<boolean> | undefined;

/** Carries out the orders for one turn, each once and in order, and leaves their answers on the board. */
export class OrderTaker {
  readonly #connection: Connection;
  readonly #ref: string;
  readonly #token: string;
  readonly #orders: string[];
  readonly #answering = new Set<Promise<void>>();
  #done = 0;
  #carryOut: CarryOut | undefined;

  constructor(connection: Connection, { ref, orders }: { ref: string; orders: string[] }, token: string) {
    this.#connection = connection;
    this.#ref = ref;
    this.#token = token;
    this.#orders = orders;
  }

  start(agent: Agent, turn: Turn, onReader: (client: string) => void): void {
    this.#carryOut = (order) => {
      if (order.type === 'steer') return turn.steer(order.text);
      if (order.type === 'decide') return agent.approvals.decide(order.approvalId, order.decision).then(() => true);
      if (order.type === 'read') onReader(String(order.client));
      if (order.type === 'cancel') turn.cancel();
      return undefined;
    };
    this.#catchUp();
  }

  /** Looks for new orders. */
  fetch(): void {
    const from = this.#orders.length;
    this.#connection.run<string[]>('orders', this.#ref, this.#token, from).then((orders) => {
      for (const order of orders.slice(this.#orders.length - from)) this.#orders.push(order);
      this.#catchUp();
    }, ignore);
  }

  /** An order that has no answer when its turn ends counts as refused, so the answers go first. */
  async end(): Promise<void> {
    this.#carryOut = undefined;
    await Promise.all(this.#answering);
  }

  #catchUp(): void {
    while (this.#carryOut && this.#done < this.#orders.length) {
      const answered = this.#answer(this.#carryOut, ++this.#done).finally(() => this.#answering.delete(answered));
      this.#answering.add(answered);
    }
  }

  async #answer(carryOut: CarryOut, number: number): Promise<void> {
    let answer: Answer | undefined;
    try {
      answer = await carryOut(JSON.parse(this.#orders[number - 1] as string));
    } catch (thrown) {
      answer = toErrorData(asRookeryError(thrown, 'INVALID_INPUT', 'The node could not read an order'));
    }
    if (answer === undefined) return;
    await this.#connection.run('answer', this.#ref, this.#token, number, JSON.stringify(answer)).catch(ignore);
  }
}
