import { invalidOption } from '../protocol/options.js';
import { isPrivateHost } from './network.js';

/** For a URL that credentials go to. Throws if they would cross the public internet unencrypted. */
export function refusePlainHttp(where: string, url: URL, allowInsecureHttp: boolean | undefined): void {
  if (url.protocol === 'https:' || allowInsecureHttp || isPrivateHost(url.hostname)) return;
  throw invalidOption(
    where,
    `the key would go to ${url.host} over plain HTTP. Use https://, or set 'allowInsecureHttp: true' if you trust that network.`,
  );
}
