import { LRUCache } from 'lru-cache';
import { AzureOpenAI, OpenAI } from 'openai';
import type { Endpoint } from '../protocol/endpoint.js';

/** Where a request goes, and the headers that the API wants. It holds no key, so tenants share it. */
export interface Route {
  origin: string;
  /** With the query. */
  path: string;
  headers: Record<string, string>;
  keyHeader: string;
  /** What goes before the key in its header. */
  keyPrefix: string;
}

const KEY_MARK = 'key-goes-here';

/** The SDK's constructors read keys, organisations, headers and URLs from the environment. None may reach a host. */
function withoutEnvironment<Made>(make: () => Made): Made {
  const { env } = process;
  process.env = {};
  try {
    return make();
  } finally {
    process.env = env;
  }
}

function sdkClient({ baseUrl, azure, query, wire }: Endpoint, model: string): OpenAI {
  const url = new URL(baseUrl);
  const root = url.origin + url.pathname.replace(/\/+$/, '');
  const options = { apiKey: KEY_MARK, defaultQuery: { ...Object.fromEntries(url.searchParams), ...query } };
  if (!azure) return new OpenAI({ ...options, baseURL: root });
  const resource = `${root.replace(/\/openai(\/v1)?$/, '')}/openai`;
  if (!azure.apiVersion) {
    const defaultHeaders = { authorization: null, 'api-key': KEY_MARK };
    return new OpenAI({ ...options, baseURL: `${resource}/v1`, defaultHeaders });
  }
  // Version 6 of the SDK would put the deployment in the path unescaped.
  const baseURL = wire === 'chat' ? `${resource}/deployments/${encodeURIComponent(model)}` : resource;
  return new AzureOpenAI({ ...options, baseURL, apiVersion: azure.apiVersion });
}

async function buildRoute(endpoint: Endpoint, path: string, model: string): Promise<Route> {
  const client = withoutEnvironment(() => sdkClient(endpoint, model));
  // Given a body, the SDK would ask whether it is `FormData`, and so load all of Node's `fetch`.
  const { url, req } = await client.buildRequest({
    method: 'post',
    path,
    headers: { 'content-type': 'application/json' },
  });
  const { origin, pathname, search } = new URL(url);
  const route: Route = { origin, path: pathname + search, headers: {}, keyHeader: '', keyPrefix: '' };
  for (const [name, value] of req.headers) {
    if (value.endsWith(KEY_MARK)) {
      route.keyHeader = name;
      route.keyPrefix = value.slice(0, -KEY_MARK.length);
      // The x-stainless headers describe this machine, which is no business of the server's.
    } else if (!name.startsWith('x-stainless-')) route.headers[name] = value;
  }
  return route;
}

const routes = new LRUCache<string, Route | Promise<Route>>({ max: 1024 });

/** A promise only the first time. */
export function routeOf(endpoint: Endpoint, path: string, model: string): Route | Promise<Route> {
  const { baseUrl, azure, query } = endpoint;
  const key = azure || query ? JSON.stringify([baseUrl, path, query, azure, azure && model]) : baseUrl + path;
  let route = routes.get(key);
  if (!route) {
    route = buildRoute(endpoint, path, model).then((built) => {
      routes.set(key, built);
      return built;
    });
    routes.set(key, route);
  }
  return route;
}
