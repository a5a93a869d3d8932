import { is, nested, rule } from '../../protocol/options.js';

/** What `web_fetch` may reach, besides the public internet. */
export interface WebOptions {
  /**
   * Hosts that may be fetched although they are private, each as a URL names it: `wiki.corp`, `10.0.0.7`, `[::1]`. With
   * a port, as in `localhost:3000`, only that port is allowed.
   */
  allowHosts?: readonly string[] | undefined;
}

const isHost = rule(
  "a host with an optional port, such as 'wiki.corp' or 'localhost:3000'",
  (value) =>
    typeof value === 'string' && /^([^\s/\\?#@*:]+|\[.+\])(:\d+)?$/.test(value) && URL.canParse(`http://${value}`),
);

export const isWeb = nested<WebOptions>('web', { allowHosts: is.arrayOf(isHost) });
