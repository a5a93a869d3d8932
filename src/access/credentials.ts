/**
 * Credential stores, which no built-in tool may reach whatever is granted. Each is a run of path segments, in lower
 * case. It matches at any depth and in any letter case, and covers all that is under it.
 */
export const CREDENTIAL_STORES: readonly (readonly string[])[] = [
  '.ssh',
  '.gnupg',
  '.aws',
  '.azure',
  '.kube',
  '.netrc',
  '_netrc',
  '.git-credentials',
  '.npmrc',
  '.pypirc',
  '.pgpass',
  '.password-store',
  '.docker/config.json',
  '.dockercfg',
  '.cargo/credentials',
  '.cargo/credentials.toml',
  '.config/gcloud',
  '.config/gh',
  '.config/git/credentials',
  '.config/containers/auth.json',
  '.local/share/keyrings',
  '.local/share/kwalletd',
  'library/keychains',
].map((store) => store.split('/'));

/** Whether a path, as it is written, is a credential store or lies in one. */
export function isCredentialPath(path: string): boolean {
  // By way of upper case, since a file system that ignores case also takes 'ſ' for 's', and 'ß' for 'ss'.
  const segments = path.toLowerCase().toUpperCase().toLowerCase().split(/[\\/]/);
  return segments.some((_, at) =>
    CREDENTIAL_STORES.some((store) => store.every((name, n) => segments[at + n] === name)),
  );
}
