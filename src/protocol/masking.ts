/** A shorter value, such as "1" or "dev", is no credential, and is masked only where it stands as a word. */
export const SHORTEST_CREDENTIAL = 8;

/** The names of headers, variables and parameters that hold credentials. */
export const CREDENTIAL_NAME = /auth(?!or)|authoriz|key|token|secret|passw|credential|cookie|^sig|[_-](pat|pass|pwd)$/i;

/** The ways in which a server may quote a value. */
function formsOf(value: string): string[] {
  const bare = value.trim().toWellFormed();
  const formEncoded = new URLSearchParams({ v: bare }).toString().slice(2);
  return [bare, encodeURIComponent(bare), formEncoded, JSON.stringify(bare).slice(1, -1), bare.replaceAll('/', '\\/')];
}

/** Makes the function that takes these secrets out of a text. */
export function masker(secrets: readonly string[]): (text: string) => string {
  const patterns = [...new Set(secrets.flatMap(formsOf))]
    .filter((form) => form !== '')
    .sort((a, b) => b.length - a.length)
    .map((form) => {
      const literal = RegExp.escape(form);
      return form.length < SHORTEST_CREDENTIAL ? `(?<![A-Za-z0-9])${literal}(?![A-Za-z0-9])` : literal;
    });
  if (patterns.length === 0) return (text) => text;
  const pattern = new RegExp(patterns.join('|'), 'g');
  return (text) => text.replace(pattern, '[redacted]');
}
