import '../common/base.css';
import './console.css';
import { LogOut, Radio } from 'lucide';
import { render } from 'preact';
import { useState } from 'preact/hooks';
import { Icon } from '../common/icon.tsx';
import { stored } from '../common/storage.ts';
import { TopBar } from '../common/top-bar.tsx';
import { Api, causeOf } from './api.ts';
import { Audit } from './audit.tsx';
import { Hottest } from './hottest.tsx';
import { InlineForm } from './inline-form.tsx';
import { Overview } from './overview.tsx';
import { RoomPanel } from './room-panel.tsx';
import { useTexts } from './texts.ts';

const savedKey = stored('sessionStorage', 'ovation.apiKey');

function Console() {
  const texts = useTexts();
  const [failure, setFailure] = useState<string>();
  const [room, setRoom] = useState(new URLSearchParams(location.search).get('room') || 'demo');
  const [api, setApi] = useState(() => {
    const key = savedKey.read();
    return key === null ? undefined : new Api(key, signOut);
  });

  function signOut() {
    savedKey.write(null);
    setApi(undefined);
  }

  async function signIn(key: string) {
    const tried = new Api(key, signOut);
    try {
      await tried.nodes();
      savedKey.write(key);
      setFailure(undefined);
      setApi(tried);
    } catch (error) {
      setFailure(causeOf(error));
    }
  }

  return (
    <>
      <TopBar section={texts.console}>
        <a class="quiet" href={`/demo?room=${encodeURIComponent(room)}`} aria-label={texts.watch}>
          <Icon shape={Radio} />
          <span class="wide-only">{texts.watch}</span>
        </a>
        {api && (
          <button class="quiet" aria-label={texts.signOut} onClick={signOut}>
            <Icon shape={LogOut} />
            <span class="wide-only">{texts.signOut}</span>
          </button>
        )}
      </TopBar>
      {api ? (
        <main class="dashboard">
          <Overview api={api} />
          <Hottest api={api} onOpen={setRoom} />
          <RoomPanel key={room} api={api} room={room} onOpen={setRoom} />
          <Audit api={api} />
        </main>
      ) : (
        <main class="panel sign-in">
          <h1>{texts.signInTitle}</h1>
          <p class="muted">{texts.keyHelp}</p>
          <InlineForm
            label={texts.apiKey}
            submit={texts.signIn}
            onSubmit={(key) => void signIn(key.trim())}
            required
            secret
          />
          {failure && (
            <p class="banner bad" role="alert">
              {texts.signInFailed(failure)}
            </p>
          )}
        </main>
      )}
    </>
  );
}

render(<Console />, document.body.appendChild(document.createElement('div')));
