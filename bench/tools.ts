import { z } from 'zod';
import { TOOL_CALL, TOOL_NAMES, TOOL_RESULT } from './workload.ts';

interface ToolShape {
  description: string;
  input: z.ZodObject;
}

const SHAPES: Record<(typeof TOOL_NAMES)[number], ToolShape> = {
  lookup_order: {
    description: 'Finds an order by its id.',
    input: z.object({ orderId: z.string().describe('The id on the receipt') }),
  },
  search_articles: {
    description: 'Searches the help centre.',
    input: z.object({ query: z.string(), limit: z.number().describe('How many articles to return') }),
  },
  check_stock: {
    description: 'Says how many of a product a warehouse holds.',
    input: z.object({ sku: z.string(), warehouse: z.enum(['north', 'south', 'west']) }),
  },
  quote_shipping: {
    description: 'Prices a parcel to an address.',
    input: z.object({ postcode: z.string(), weightKg: z.number(), express: z.boolean() }),
  },
  list_invoices: {
    description: "Lists a customer's invoices.",
    input: z.object({ customerId: z.string(), states: z.array(z.enum(['open', 'paid', 'void'])) }),
  },
};

/** How many times a tool has run with the name and input that the mock asks for. */
export let toolRuns = 0;

/** Each subject wraps these once, and all of its agents share them. */
export const TOOLS = TOOL_NAMES.map((name) => ({
  name,
  ...SHAPES[name],
  async execute(input: unknown): Promise<string> {
    if (name === TOOL_CALL.name && (input as typeof TOOL_CALL.input).orderId === TOOL_CALL.input.orderId) toolRuns++;
    return TOOL_RESULT;
  },
}));
