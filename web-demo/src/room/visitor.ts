import { stored } from '../common/storage.ts';

const savedGuestKey = stored('localStorage', 'ovation.guestKey');
const savedToken = stored('sessionStorage', 'ovation.token');

function guestKey(): string {
  // Not `randomUUID`, which a phone that opens the demo over plain HTTP does not have.
  const fresh = () =>
    Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) =>
      byte.toString(16).padStart(2, '0'),
    ).join('');
  const key = savedGuestKey.read() ?? fresh();
  savedGuestKey.write(key);
  return key;
}

export type Credentials = { token: string } | { guestKey: string };

const tokenInAddress = () => new URLSearchParams(location.hash.slice(1)).get('token');

/**
 * Who the visitor is. `#token=JWT` signs in for this tab, and an empty one signs out. The token is
 * taken out of the address, so that sharing the link does not share the account.
 */
export function credentials(): Credentials {
  const given = tokenInAddress();
  if (given !== null) {
    savedToken.write(given || null);
    history.replaceState(null, '', location.pathname + location.search);
  }
  const token = given ?? savedToken.read();
  return token ? { token } : { guestKey: guestKey() };
}

/** Adding a fragment to an open page does not load it again. */
export function reloadOnNewToken(): void {
  addEventListener('hashchange', () => {
    if (tokenInAddress() !== null) location.reload();
  });
}
