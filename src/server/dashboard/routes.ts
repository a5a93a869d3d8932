import { readFile } from 'node:fs/promises';
import type { Hono } from 'hono';
import { html } from 'hono/html';
import type { Exchange } from '../exchange.js';

/** `data:` is for the images that a transcript holds. Trusted Types leave no way to turn text into markup. */
const POLICY = [
  `default-src 'none'`,
  `script-src 'self'`,
  `style-src 'self'`,
  `connect-src 'self'`,
  `img-src 'self' data:`,
  `base-uri 'none'`,
  `form-action 'none'`,
  `frame-ancestors 'none'`,
  `require-trusted-types-for 'script'`,
].join('; ');

function respond(body: string, type: string): Response {
  return new Response(body, {
    headers: {
      'content-type': `${type}; charset=utf-8`,
      'content-security-policy': POLICY,
      'cross-origin-opener-policy': 'same-origin',
      'x-content-type-options': 'nosniff',
      'x-frame-options': 'DENY',
      'cache-control': 'no-cache',
    },
  });
}

async function page({ request }: Exchange): Promise<Response> {
  // To a browser at `/fleet`, relative URLs start from `/`, so they must name `fleet` again.
  const lastSegment = new URL(request.url).pathname.split('/').at(-1);
  const files = lastSegment ? `./${lastSegment}/dashboard` : './dashboard';
  const markup = await html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Rookery</title>
<link rel="icon" href="${files}/icon.svg">
<link rel="stylesheet" href="${files}/main.css">
<script type="module" src="${files}/main.js"></script>
<body><noscript>The dashboard needs JavaScript.</noscript></body>
</html>`;
  return respond(markup.toString(), 'text/html');
}

/** The build puts the page's files in `dashboard/`, beside this module's bundle. */
function file(name: string, type: string): () => Promise<Response> {
  return async () => respond(await readFile(new URL(`./dashboard/${name}`, import.meta.url), 'utf8'), type);
}

/** By path. They hold no data, so they need no token. */
export const DASHBOARD_ROUTES = {
  '/': page,
  '/dashboard/main.js': file('main.js', 'text/javascript'),
  '/dashboard/main.css': file('main.css', 'text/css'),
  '/dashboard/icon.svg': file('icon.svg', 'image/svg+xml'),
};

/**
 * Mounted at `/fleet`, Hono takes `/` for `/fleet` alone, and the empty path for `/fleet/`. Its methods turn an empty
 * path into `/`, and a pattern that matched nothing would move the host's whole app to a slower router.
 */
export function matchTrailingSlash({ routes }: Hono): void {
  routes.push(...routes.filter(({ path }) => path === '/').map((route) => ({ ...route, path: '' })));
}
