// The shop's own data and logic, which a real one would keep in a database.
import { Access, tool } from 'rookery';
import { z } from 'zod';

/** @type {Map<string, { plan: string, orders: Map<string, string> }>} */
export const customers = new Map([
  ['customer-1', { plan: 'basic', orders: new Map([['A-1', 'packed']]) }],
  ['customer-2', { plan: 'premium', orders: new Map([['B-1', 'packed']]) }],
]);

// Whose orders a tool sees follows from its agent, and never from what the model wrote.
/** @param {import('rookery').ToolContext} context */
const ordersOf = ({ agentId }) => customers.get(agentId)?.orders ?? new Map();

const cancelOrder = tool({
  name: 'cancel_order',
  description: `Cancels one of the customer's orders.`,
  input: z.object({ orderId: z.string() }),
  effect: 'write',
  execute({ orderId }, context) {
    const orders = ordersOf(context);
    if (!orders.has(orderId)) return `There is no order ${orderId}.`;
    orders.set(orderId, 'cancelled');
    return `Order ${orderId} is cancelled.`;
  },
});

const listOrders = tool({
  name: 'list_orders',
  description: `Gives the status of each of the customer's orders.`,
  input: z.object({}),
  effect: 'read',
  execute: (_input, context) => Object.fromEntries(ordersOf(context)),
});

/** Called at a customer's first request. @param {string} id */
export async function resolveAgent(id) {
  const customer = customers.get(id);
  if (!customer) return undefined;
  return {
    systemPrompt: `You help a customer on the ${customer.plan} plan with their orders.`,
    tools: [cancelOrder, listOrders],
    access: Access.supervised(),
    // One customer cannot take up the fleet.
    concurrency: 4,
    mailboxSize: 8,
  };
}
