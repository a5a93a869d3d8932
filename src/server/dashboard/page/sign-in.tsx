import { useLayoutEffect, useRef } from 'preact/hooks';
import { TOKEN_PATTERN } from './token.js';

export function SignIn({ wasRefused, onToken }: { wasRefused: boolean; onToken(token: string): void }) {
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    document.title = 'Rookery';
    field.current?.focus();
  }, []);
  const submit = (event: Event): void => {
    event.preventDefault();
    if (field.current) onToken(field.current.value.trim());
  };
  return (
    <main>
      <form class="panel sign-in" onSubmit={submit}>
        <h1>Rookery</h1>
        <label for="token">The server's token</label>
        <input id="token" type="password" autocomplete="off" required pattern={TOKEN_PATTERN} ref={field} />
        {wasRefused && (
          <p class="bad" role="alert">
            The server refused that token. If it has restarted, it may have a new one.
          </p>
        )}
        <button type="submit" class="approve">
          Connect
        </button>
        <p class="quiet">The server says where its token is when it starts. It is kept in this tab only.</p>
      </form>
    </main>
  );
}
