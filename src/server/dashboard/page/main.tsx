import 'uplot/dist/uPlot.min.css';
import './style.css';
import { render } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { Fleet } from './fleet.js';
import { caller } from './rpc.js';
import { SignIn } from './sign-in.js';
import { useToken } from './token.js';
import { Server } from './use-live.js';

function Page() {
  const [token, setToken] = useToken();
  const [wasRefused, setRefused] = useState(false);
  const forgetToken = (isWrong: boolean): void => {
    setRefused(isWrong);
    setToken(null);
  };
  const call = useMemo(() => token && caller(token, () => forgetToken(true)), [token]);
  if (!call) return <SignIn wasRefused={wasRefused} onToken={setToken} />;
  return (
    <Server.Provider value={call}>
      <Fleet onSignOut={() => forgetToken(false)} />
    </Server.Provider>
  );
}

render(<Page />, document.body);
