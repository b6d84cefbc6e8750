import { createRoot } from 'react-dom/client';
import { App } from './app.js';
import { followTheme } from './lib/theme.js';

followTheme();
createRoot(document.getElementById('root')!).render(<App />);
