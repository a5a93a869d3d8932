import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { HTTPException } from 'hono/http-exception';
import { jwt } from 'hono/jwt';
import { RookeryError } from 'rookery';
import { z } from 'zod';

const CLAIMS = z.object({ sub: z.string() });
const MESSAGE = z.object({ message: z.string(), format: z.enum(['sse', 'ai-sdk']).optional() });
const DECISION = z.object({ decision: z.enum(['approve', 'deny']) });

/** @type {Partial<Record<import('rookery').ErrorCode, 400 | 403 | 404 | 429 | 503>>} */
const STATUSES = {
  INVALID_ID: 400,
  INVALID_OPTION: 400,
  AGENT_NOT_FOUND: 403,
  APPROVAL_NOT_FOUND: 404,
  MAILBOX_FULL: 429,
  RUNTIME_CLOSED: 503,
};

/**
 * @param {import('rookery').Runtime} runtime
 * @param {string} secret Signs the customers' tokens.
 */
export function createApp(runtime, secret) {
  /** @type {Hono<{ Variables: { agent: import('rookery').Agent } }>} */
  const app = new Hono();

  // The token alone picks the agent. Sessions and approvals belong to their agent, so no id leads to another customer's.
  app.use(jwt({ secret, alg: 'HS256' }), bodyLimit({ maxSize: 64 * 1024 }), async (c, next) => {
    c.set('agent', await runtime.loadAgent(CLAIMS.parse(c.var.jwtPayload).sub));
    await next();
  });

  app.get('/sessions', async (c) =>
    c.json(await c.var.agent.sessions.list({ after: c.req.query('after'), limit: 100 })),
  );

  app.get('/sessions/:id/messages', async (c) => {
    // A transcript holds tools' errors word for word, so the customer gets only what was said.
    const messages = await c.var.agent.sessions.messages(c.req.param('id'));
    const said = messages.filter(({ role, content }) => role !== 'tool' && content);
    return c.json(said.map(({ role, content }) => ({ role, content })));
  });

  app.post('/sessions/:id/messages', async (c) => {
    const { message, format } = MESSAGE.parse(await c.req.json());
    return c.var.agent.turn(message, { session: c.req.param('id') }).toResponse({ format });
  });

  app.get('/approvals', (c) => c.json(c.var.agent.approvals.pending()));

  app.post('/approvals/:id', async (c) => {
    const { decision } = DECISION.parse(await c.req.json());
    await c.var.agent.approvals.decide(c.req.param('id'), decision);
    return c.body(null, 204);
  });

  app.onError((error, c) => {
    if (error instanceof HTTPException) return error.getResponse();
    if (error instanceof z.ZodError || error instanceof SyntaxError) return c.json({ code: 'INVALID_REQUEST' }, 400);
    if (error instanceof RookeryError && STATUSES[error.code])
      return c.json({ code: error.code }, STATUSES[error.code]);
    console.error(error);
    return c.json({ code: 'INTERNAL' }, 500);
  });

  return app;
}
